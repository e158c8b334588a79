// Calls to the server. Addresses are relative, so each carries the token that is in the page's own.

/** Rejects with the server's own words when it refuses. */
export async function call(method, path, { json, ...options } = {}) {
  const body = json === undefined ? undefined : JSON.stringify(json);
  let response;
  try {
    response = await fetch(`api/${path}`, { method, body, ...options });
  } catch (error) {
    throw error.name === "AbortError" ? error : new Error("The viewer does not answer. Is ungrain view still running?");
  }
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export const ask = async (...request) => (await call(...request)).json();
