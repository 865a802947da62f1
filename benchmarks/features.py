"""Time and peak memory of every feature through each interface, on a small input and one ten times larger.

    python benchmarks/features.py FOLDER [FEATURE]...

Inputs are kept in FOLDER. `command` and `ray` time a whole process, the start of an embedded Ray included;
`python` times the call alone, after imports and a first call.
The readers are the features read-cool, read-hic and so on.
"""

import shutil
import sys
from pathlib import Path

import click
from genomes import write_genome
from measure import BLOCKFORMER, measure
from readers import BIN_SIZE, LIBRARIES, write_files

TIMED = """
import time, blockformer
from blockformer.centromeres.pipeline import call_centromeres
from blockformer.report.centromeres import write_centromeres
from blockformer.training.feed import simulated_feed
from blockformer.training.loop import train
from blockformer.training.presets import preset
from pathlib import Path
blockformer.find_centromeres({path!r})
config = preset("smoke").updated({{"data.train_batches": {batches}}})
started = time.perf_counter()
{call}
print(time.perf_counter() - started)
"""


def cases(path: Path, formats: Path, out: Path, batches: int) -> dict[str, dict[str, list[object] | str]]:
    """For each feature and interface, the command's arguments or a Python statement."""
    sized = ["--preset", "smoke", "--set", f"data.train_batches={batches}", "--out", out]
    read = f"blockformer.read_map({str(path)!r})"
    readers = {
        f"read-{kind}": {
            "command": ["centromeres", file, "--resolution", BIN_SIZE],
            "python": f"list(blockformer.read_map({str(file)!r}, resolution={BIN_SIZE}).pixels())",
        }
        for kind, file in ((kind, formats / f"map.{kind}") for kind in LIBRARIES)
    }
    features = {
        "simulate": {
            "python": f"[config.data.batch('train', index) for index in range({batches})]",
            "ray": ["simulate", *sized],
        },
        "train": {
            "command": ["train", *sized, "--no-ray"],
            "python": "train(config, simulated_feed(config.data))",
            "ray": ["train", *sized],
        },
        "sweep": {"command": ["sweep", *sized, "--no-ray"], "ray": ["sweep", *sized]},
        "score": {"command": ["score", path, "--out", out, "--no-ray"], "ray": ["score", path, "--out", out]},
        "centromeres": {"command": ["centromeres", path], "python": f"blockformer.find_centromeres({read})"},
        "report": {
            "command": ["centromeres", path, "--out", out],
            "python": f"m = {read}; write_centromeres(Path({str(out)!r}), call_centromeres(m), m, 'map')",
        },
        "posterior": {
            "command": ["posterior", path],
            "python": f"blockformer.find_posterior({read})",
            "ray": ["posterior", path, "--ray", "--out", out],
        },
        "loops": {
            "command": ["loops", path],
            "python": f"blockformer.find_loops({read})",
            "ray": ["score", path, "--loops", "--out", out],
        },
    }
    return features | readers


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(path_type=Path, resolve_path=True))
@click.argument("features", nargs=-1)
def main(folder: Path, features: tuple[str, ...]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    out, results = folder / "out", {}
    # The larger map has the square root of ten times the bins, and so ten times the pixels.
    for name, longest, bins, batches in [("small", 1_600_000, 800, 50), ("large", 5_060_000, 2528, 500)]:
        path = folder / f"{name}.cool"
        write_genome(path, 5, longest, 5000, 2.0)
        if not (formats := folder / f"{name}-formats").exists():
            write_files(formats, bins)
        for feature, interfaces in cases(path, formats, out, batches).items():
            for interface, how in interfaces.items() if feature in features or not features else ():
                shutil.rmtree(out, ignore_errors=True)
                if isinstance(how, str):
                    usage = measure(
                        sys.executable, "-c", TIMED.format(path=str(path), batches=batches, call=how)
                    )
                    usage = usage._replace(seconds=float(usage.output))
                else:
                    usage = measure(BLOCKFORMER, *how)
                cell = f"{usage.seconds:.3g} s, {usage.megabytes:,.0f} MB"
                results.setdefault((feature, interface), []).append(cell)
                click.echo(f"{name} {feature} {interface}: {cell}", err=True)
    print("| Feature | Interface | Small | Ten times larger |\n|---|---|---|---|")
    for key, cells in results.items():
        print("|", " | ".join([*key, *cells]), "|")


if __name__ == "__main__":
    main()
