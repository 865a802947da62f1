import click
import pytest
from click.testing import CliRunner

from blockformer.cli._output import output_options
from blockformer.errors import InputError
from blockformer.report.folder import start_results, write_text

FILES = ("table.tsv", "figure.png")


@click.command()
@output_options(lambda: FILES)
def command(out):
    click.echo("working")
    if out:
        start_results(out, FILES, "new\n")


def run(*arguments):
    return CliRunner().invoke(command, list(map(str, arguments)))


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_a_new_folder_is_made(tmp_path):
    assert run("--out", tmp_path / "a" / "b").exit_code == 0
    assert contents(tmp_path / "a" / "b") == {"table.tsv": "new\n"}


def test_earlier_results_stop_the_command_before_it_works(tmp_path):
    (tmp_path / "figure.png").write_text("old")
    outcome = run("--out", tmp_path)
    assert isinstance(outcome.exception, InputError)
    assert "figure.png" in str(outcome.exception) and "--force" in str(outcome.exception)
    assert outcome.output == ""
    assert contents(tmp_path) == {"figure.png": "old"}


def test_force_leaves_no_old_result_and_touches_nothing_else(tmp_path):
    for name in (*FILES, "mine.txt"):
        (tmp_path / name).write_text("old")
    assert run("--out", tmp_path, "--force").exit_code == 0
    assert contents(tmp_path) == {"table.tsv": "new\n", "mine.txt": "old"}


@pytest.mark.parametrize("out", ["file", "file/below", "dangling", "folder", "x" * 300])
def test_an_unusable_path_is_refused_even_with_force(tmp_path, out):
    (tmp_path / "file").write_text("mine")
    (tmp_path / "dangling").symlink_to(tmp_path / "nowhere")
    (tmp_path / "folder" / "table.tsv").mkdir(parents=True)
    assert isinstance(run("--out", tmp_path / out, "--force").exception, InputError)
    assert (tmp_path / "file").read_text() == "mine"


def test_a_full_disk_keeps_the_old_file(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    write_text(tmp_path / "table.tsv", "old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(InputError, match="No space left"):
        write_text(tmp_path / "table.tsv", "new")
    assert contents(tmp_path) == {"table.tsv": "old"}
