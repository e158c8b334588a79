import os

import pytest
from starlette.testclient import TestClient
from viewer.scenes import save, stroke

from ungrain.viewer import calls, library


def ids(client):
    return {photo["name"]: photo["id"] for photo in client.get("session").json()["photos"]}


@pytest.fixture
def guard(make_guard, shoot):
    save(shoot / "a.png")
    return make_guard()


@pytest.fixture
def outside(guard):
    return TestClient(guard, "http://127.0.0.1:8000", follow_redirects=False)


@pytest.mark.parametrize(
    "path", ["/", "/main.js", "/api/session", "/wrong/", "/wrong/api/session", "/%C3%A9%ff/"]
)
def test_nothing_is_served_without_the_token(guard, outside, path):
    response = outside.get(path)
    assert response.status_code == 403
    assert guard.token not in response.text + str(response.headers)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"host": "localhost:9000", "origin": "http://localhost:9000"}, 200),
        ({"host": "example.test:8000"}, 403),
        ({"host": "127.0.0.1.example.test"}, 403),
        ({"host": "localhost:8000@example.test"}, 403),
        ({"origin": "http://example.test"}, 403),
        ({"origin": "http://127.0.0.1:8001"}, 403),
        ({"origin": "null"}, 403),
    ],
)
def test_host_and_origin_are_checked(guard, outside, headers, status):
    assert outside.get(f"/{guard.token}/api/session", headers=headers).status_code == status


def test_the_address_given_to_the_browser_works_once(guard, outside):
    invitation = f"/{guard.invitation}"
    assert outside.get(invitation).headers["location"] == f"/{guard.token}/"
    assert outside.get(invitation).status_code == 403


def test_the_page_may_load_nothing_from_elsewhere(guard, outside):
    response = outside.get(f"/{guard.token}", follow_redirects=True)
    assert "<canvas" in response.text
    assert "default-src 'self'" in response.headers["content-security-policy"]


@pytest.mark.parametrize(
    "path", ["%2e%2e/guard.py", "..%2fguard.py", "api/photos/..%2fa.png", "api/photos/a.png"]
)
def test_paths_reach_no_file(guard, outside, path):
    assert outside.get(f"/{guard.token}/{path}").status_code == 404


@pytest.mark.skipif(os.name == "nt", reason="needs links and pipes")
def test_links_out_of_the_folder_are_not_followed(connect, shoot, tmp_path):
    secret = save(tmp_path / "secret.png")
    (shoot / "out.png").symlink_to(secret)
    (shoot / "in.png").symlink_to(save(shoot / "a.png"))
    os.mkfifo(shoot / "pipe.png")
    client = connect()
    listed = ids(client)
    assert list(listed) == ["a.png", "in.png"]
    (shoot / "in.png").unlink()
    (shoot / "in.png").symlink_to(secret)
    for path in ("", "/thumbnail"):
        assert client.get(f"photos/{listed['in.png']}{path}").status_code == 404


def test_one_opened_photo_does_not_expose_its_neighbours(connect, shoot):
    save(shoot / "a.png"), save(shoot / "b.png")
    neighbour = ids(connect())["b.png"]
    client = connect(shoot / "a.png")
    assert list(ids(client)) == ["a.png"]
    assert client.get(f"photos/{neighbour}").status_code == 404


def test_uploads_are_limited_and_leave_nothing_when_refused(connect, tmp_path, monkeypatch):
    monkeypatch.setattr(library, "MAX_UPLOAD", 100)
    monkeypatch.setattr(library, "MAX_UPLOADS", 150)
    client = connect()

    def drop(name, content):
        return client.post("dropped", params={"name": name}, content=content).status_code

    assert drop("a.jpg", bytes(101)) == 413
    assert drop("a.jpg", iter([bytes(60), bytes(60)])) == 413  # with no length declared
    assert drop("a.exe", bytes(10)) == 400
    assert drop("../../a.jpg", bytes(100)) == 200
    assert drop("b.jpg", bytes(100)) == 413
    assert list(ids(client)) == ["a.jpg"]
    assert [path.relative_to(tmp_path).parts[0] for path in tmp_path.rglob("*.jpg")] == ["scratch"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"edit": {"model": __file__}}, "not loaded"),
        ({"edit": {"strength": -1}}, "strength must be"),
        ({"edit": {"colour": "2"}}, "colour must be"),
        ({"edit": {"mask": [stroke()]}}, "malformed"),
        ({"edit": {"mask": [stroke((0, 1e30))]}}, "y must be"),
        ({"edit": []}, "malformed"),
        ({"box": [0, 0, 32]}, "four whole numbers"),
        ({"box": [0, 0, 3200, 32]}, "does not fit"),
        ({"shrink": 0}, "does not fit"),
        ({"layer": "other"}, "no layer"),
    ],
)
def test_a_bad_request_is_told_its_cause(connect, shoot, change, words):
    save(shoot / "a.png")
    client = connect()
    patch = {"layer": "after", "box": [0, 0, 32, 32], "shrink": 1} | change
    response = client.post(f"photos/{ids(client)['a.png']}/patch", json=patch)
    assert (response.status_code, words in response.text) == (400, True)


def test_a_body_must_be_json_of_bounded_size(connect, monkeypatch):
    monkeypatch.setattr(calls, "MAX_BODY", 100)
    statuses = [connect().post("export", content=body).status_code for body in (b"{", b"[]", bytes(101))]
    assert statuses == [400, 400, 413]
