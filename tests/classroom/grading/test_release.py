import nbformat
import pytest


def released(kit, tmp_path, draft):
    result = kit.run("release", draft.save(tmp_path / "hw.ipynb"), "--no-run")
    assert result.code == 0, result.err
    return tmp_path / "release" / "hw.ipynb"


def test_copy_is_valid_and_holds_no_solution_hidden_check_or_output(kit, tmp_path):
    master = kit.master()
    master["double"]["outputs"] = [{"output_type": "stream", "name": "stdout", "text": "SHOWN"}]
    master.metadata["widgets"] = {"state": "WIDGET"}
    essay = kit.cell("![](attachment:key.png) ESSAY", "why", "markdown", solution=True)
    scheme = "Discuss.\n=== BEGIN MARK SCHEME ===\nSCHEME\n=== END MARK SCHEME ==="
    master.after("root", essay | {"attachments": {"key.png": {"image/png": "PICTURE"}}})
    master.after("root", kit.cell(scheme, "task", "markdown", task=True, points=1))
    master.after("root", kit.cell("unmarked = 'WHOLE'", "whole", solution=True))
    path = released(kit, tmp_path, master)
    text = path.read_text(encoding="utf-8")
    secrets = ["x + x", "x**0.5", "987654", "15129", 'choice == \\"b', 'choice = \\"b', "BEGIN"]
    for secret in [*secrets, "SHOWN", "WIDGET", "ESSAY", "PICTURE", "SCHEME", "WHOLE"]:
        assert secret not in text
    nbformat.validate(nbformat.read(path, as_version=nbformat.NO_CONVERT))


def test_stubs_locks_and_tags(kit):
    draft = kit.blank()
    stub = "def double(x):\n    # YOUR CODE HERE\n    raise NotImplementedError()"
    assert draft["double"]["source"] == stub
    assert draft["cell-77af"]["source"] == "assert root(4) == 2"
    assert draft["double_check"]["metadata"]["editable"] is False
    assert "editable" not in draft["double"]["metadata"]
    code = [cell for cell in draft.cells if cell["cell_type"] == "code"]
    assert all(cell["metadata"]["tags"] == ["nbval-ignore-output"] for cell in code)


def test_releasing_again_gives_the_same_file_but_never_overwrites_work(kit, tmp_path):
    path = released(kit, tmp_path, kit.master())
    first = path.read_bytes()
    assert released(kit, tmp_path, kit.master()).read_bytes() == first
    for precious in (kit.solved().save(path), tmp_path / "hw.ipynb"):
        before = precious.read_bytes()
        result = kit.run("release", tmp_path / "hw.ipynb", "--out", precious, "--no-run")
        assert (result.code, precious.read_bytes()) == (2, before)
        assert "not an untouched student copy" in result.err


@pytest.mark.parametrize(
    ("source", "marks", "message"),
    [
        ("### BEGIN SOLUTION\n1", {"solution": True}, "has no END SOLUTION"),
        ("1\n### END HIDDEN TESTS", {"grade": True, "points": 1}, "has no BEGIN HIDDEN TESTS"),
        ("### BEGIN SOLUTION\n1\n### END SOLUTION", {}, '"solution": true'),
        ("### BEGIN HIDDEN TESTS\n1\n### END HIDDEN TESTS", {}, '"grade": true'),
        ("### Begin hidden test\n1", {"grade": True, "points": 1}, "is not a marker"),
        ("def f():\n    ### Begin Solution\n    1", {"solution": True}, "is not a marker"),
        ("### AUTOTEST root(4)", {"grade": True, "points": 1}, "AUTOTEST"),
        ("1", {"grade": True}, '"points"'),
        ("1", {"grade": True, "points": -1}, '"points"'),
        ("1", {"grade_id": "root"}, "2 cells have the grade_id 'root'"),
    ],
)
def test_a_faulty_master_is_refused_with_the_reason(kit, tmp_path, source, marks, message):
    master, cell = kit.master(), kit.cell(source, "extra")
    cell["metadata"]["nbgrader"].update(marks)
    master.after("root", cell)
    result = kit.run("release", master.save(tmp_path / "hw.ipynb"))
    assert result.code == 2 and message in result.err
    assert not (tmp_path / "release").exists()


def test_what_is_not_a_master_is_refused(kit, tmp_path):
    assert "student copy" in kit.run("release", kit.blank().save(tmp_path / "a.ipynb")).err
    plain = kit.Draft([kit.cell("1")]).save(tmp_path / "b.ipynb")
    assert "no graded cell" in kit.run("release", plain).err
    assert "is not a file" in kit.run("release", tmp_path / "c.ipynb").err


def test_a_master_that_fails_its_own_check_is_not_released(kit, tmp_path):
    master = kit.master()
    master["choice_hidden"] = kit.hidden("assert choice == 'c'")
    result = kit.run("release", master.save(tmp_path / "hw.ipynb"))
    assert result.code == 2 and "fails its own run, in choice_hidden" in result.err
    assert not (tmp_path / "release").exists()
