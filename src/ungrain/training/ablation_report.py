"""An ablation's scores as a Markdown table, a CSV file and a plot."""

from pathlib import Path

from matplotlib.figure import Figure

from ungrain.atomic import writing
from ungrain.evaluation.outputs import write_csv

Table = dict[str, dict[str, float]]
"""Mean PSNR, by variant and then by test set."""


def markdown(table: Table) -> str:
    sets = list(next(iter(table.values())))
    rows = [["PSNR, dB", *sets], ["---", *["---:"] * len(sets)]]
    rows += [[variant, *(f"{scores[name]:.2f}" for name in sets)] for variant, scores in table.items()]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def write_report(table: Table, folder: Path) -> None:
    sets = list(next(iter(table.values())))
    with writing(folder / "ablation.md") as partial:
        partial.write_text(markdown(table), encoding="utf-8")
    write_csv(
        folder / "ablation.csv", ["variant", *sets], ([name, *row.values()] for name, row in table.items())
    )
    figure = Figure(figsize=(1.8 + 2 * len(sets), 1.1 + 0.3 * len(table)), layout="constrained")
    for name, axes in zip(sets, figure.subplots(1, len(sets), sharey=True, squeeze=False)[0], strict=True):
        scores = [row[name] for row in table.values()]
        axes.axvline(scores[0], color="0.6", linewidth=1)
        axes.plot(scores, list(table), "o")
        axes.set_title(name, parse_math=False)
        axes.grid(axis="y", color="0.92")
    axes.invert_yaxis()
    figure.supxlabel("PSNR in dB; the line marks the first row", fontsize="medium")
    with writing(folder / "ablation.png") as partial:
        figure.savefig(partial, dpi=110)
