from pathlib import Path

from baselines._storage.log_file import LogFile
from baselines._storage.run_folder import set_aside_earlier_run

OURS = ["log.txt", "progress.csv", "1.3.monitor.csv", "metadata.json", "model.safetensors", "checkpoints/00001"]
THEIRS = ["notes.txt", "my.safetensors", "checkpoints/mine", "other/progress.csv"]


def fill(names, text):
    for name in names:
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)


def files():
    return {path.as_posix(): path.read_text() for path in Path().rglob("*") if path.is_file()}


def test_each_earlier_run_gets_its_own_place_and_other_files_stay():
    fill(THEIRS, "theirs")
    for text in ("1", "2"):
        fill(OURS, text)
        assert set_aside_earlier_run(Path()) == Path(".previous", text)
    assert set_aside_earlier_run(Path()) is None
    assert files() == dict.fromkeys(THEIRS, "theirs") | {f".previous/{n}/{name}": n for n in "12" for name in OURS}


def test_a_file_with_a_live_writer_is_not_moved():
    log = LogFile("0.0.monitor.csv", "header\n")
    assert set_aside_earlier_run(Path()) is None
    log.close()
    assert set_aside_earlier_run(Path()) is not None


def test_a_log_file_leaves_the_old_one_alone_until_it_writes():
    fill(["progress.csv"], "old\n")
    LogFile("progress.csv", "header\n").close()
    assert files() == {"progress.csv": "old\n"}
    log = LogFile("progress.csv", "header\n")
    log.write("new\n")
    log.close()
    assert files() == {"progress.csv": "header\nnew\n", ".previous/1/progress.csv": "old\n"}
