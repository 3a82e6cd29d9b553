import pytest

from jsloop import fs, set_immediate


def test_bytes_and_text_make_the_round_trip(run, tmp_path):
    path = tmp_path / "café menu.txt"

    async def main():
        await fs.write_file(path, "crème\r\n")
        return await fs.read_file(path), await fs.read_file(str(path), encoding="utf-8")

    assert run(main) == ("crème\r\n".encode(), "crème\r\n")


def test_a_byte_order_mark_is_no_part_of_the_text(run, tmp_path):
    (tmp_path / "saved.txt").write_text("{}", encoding="utf-8-sig")
    assert run(lambda: fs.read_file(tmp_path / "saved.txt", encoding="UTF8")) == "{}"


def test_callbacks_get_the_error_first(run, log, tmp_path):
    def read_back(error):
        log(error)
        fs.read_file(tmp_path / "a", lambda *outcome: log(outcome))

    run(lambda: fs.write_file(tmp_path / "a", b"a", read_back))
    run(lambda: fs.read_file(tmp_path / "b", lambda error, data: log((type(error), data))))
    assert log == [None, (None, b"a"), (FileNotFoundError, None)]


def test_without_a_callback_an_error_rejects(run, tmp_path):
    with pytest.raises(FileNotFoundError, match="missing"):
        run(fs.read_file, tmp_path / "missing")


@pytest.mark.parametrize(("data", "encoding"), [(5, "utf-8"), ("é", "ascii"), ("x", "nonsense")])
def test_bad_data_fails_at_the_call_and_leaves_the_file(run, tmp_path, data, encoding):
    path = tmp_path / "precious"
    path.write_text("kept")
    with pytest.raises((TypeError, UnicodeError, LookupError)):
        run(lambda: fs.write_file(path, data, encoding=encoding))
    assert path.read_text() == "kept"


def test_nodes_way_to_pass_an_encoding_gets_a_hint(run):
    with pytest.raises(TypeError, match="encoding='utf8'"):
        run(fs.read_file, __file__, "utf8")


def test_a_read_never_overtakes_a_short_chain_of_immediates(run, log):
    def main():
        fs.read_file(__file__, lambda: log("read"))
        set_immediate(set_immediate, set_immediate, log, "third immediate")

    run(main)
    assert log == ["third immediate", "read"]


def test_a_path_is_used_as_it_is_written(run, tmp_path):
    with pytest.raises(FileNotFoundError):
        run(fs.read_file, "")
    with pytest.raises(OSError, match="folder"):
        run(fs.write_file, f"{tmp_path}/folder/", "x")
    assert not (tmp_path / "folder").exists()


def test_invalid_bytes_become_the_replacement_character(run, tmp_path):
    (tmp_path / "a").write_bytes(b"a\xffb")
    assert run(lambda: fs.read_file(tmp_path / "a", encoding="utf-8")) == "a\ufffdb"


def test_the_callback_of_a_write_gets_only_the_error(run, log, tmp_path):
    run(lambda: fs.write_file(tmp_path / "a", "a", lambda *args: log(args)))
    assert log == [(None,)]
