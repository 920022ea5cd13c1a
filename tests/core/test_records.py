import io
import zipfile

import attrs
import numpy as np
import pytest

from mhopt.core.records import read_header, read_record, write_record


@attrs.frozen
class Box:
    content: object


def stored(record):
    write_record(file := io.BytesIO(), {"version": 1}, record)
    return file


def test_a_record_comes_back_with_its_types():
    record = Box((Box(np.eye(2, dtype="f4")), [np.int8(3), 2**80, np.inf, None], {(1, "a"): True}))
    file = stored(record)
    assert repr(read_record(file)) == repr(record)
    assert read_header(file) == {"version": 1}


@pytest.mark.parametrize("content", [print, {1}, np.array([None])])
def test_what_would_need_pickle_is_refused(content):
    with pytest.raises(TypeError, match="cannot be saved"):
        stored(Box(content))


def test_a_file_cannot_name_a_class_that_is_no_record():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("record.json", '{"record": ["subprocess:Popen", {}]}')
    with pytest.raises(ValueError, match="not loaded"):
        read_record(file)
