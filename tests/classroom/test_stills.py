"""What a save adds to a notebook, so that its explorers reopen as pictures."""

import copy

from nbformat import validate
from nbformat.v4 import new_code_cell, new_notebook, new_output

from bnn_teach._classroom.stills import VIEW, store_stills

STATE = "application/vnd.jupyter.widget-state+json"


def saved(notebook):
    store_stills({"type": "notebook", "content": notebook})
    return notebook


def with_explorer(model_id, **options):
    data = {VIEW: {"model_id": model_id}, "image/png": "AAAA", "text/plain": "Explorer(<b>: 1)"}
    return new_notebook(
        cells=[new_code_cell(outputs=[new_output("display_data", data)])], **options
    )


def test_the_still_is_stored_and_its_settings_stay_text():
    notebook = with_explorer("one")
    cells = copy.deepcopy(notebook.cells)
    validate(saved(notebook))
    page = notebook.metadata.widgets[STATE]["state"]["one"]["state"]["value"]
    assert "base64,AAAA" in page and "Explorer(&lt;b&gt;: 1)" in page
    assert notebook.cells == cells


def test_old_stills_go_and_other_widgets_stay():
    theirs = {"widgets": {STATE: {"state": {"theirs": {"state": {}}}}}}
    first = saved(with_explorer("one", metadata=theirs))
    second = saved(with_explorer("two", metadata=first.metadata))
    assert set(second.metadata.widgets[STATE]["state"]) == {"theirs", "two"}


def test_a_notebook_without_explorers_holds_nothing_of_ours():
    assert saved(new_notebook()).metadata == {}
    notebook = saved(with_explorer("one"))
    notebook.cells[0].outputs = []
    assert saved(notebook).metadata == {}
