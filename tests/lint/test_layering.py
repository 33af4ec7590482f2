import subprocess
import sys
from pathlib import Path

import pytest

CALLED = "int b_read(void)\n{\n    return 1;\n}\n"
CALLS = "int a_run(void)\n{\n    return b_read();\n}\n"
TYPE = "typedef struct {\n    int n;\n} Reading;\n"


@pytest.mark.parametrize("files, complaint", [
    ({"syncer/a.c": '#include "relay/relay.h"\n#include "syncer/b.h"\n#include <glib.h>'}, ""),
    ({"relay/a.c": '#include "syncer/syncer.h"'}, "relay/a.c: relay may not use syncer/syncer.h"),
    ({"lib/base/a.h": "# include <lib/db/db.h>"}, "lib/base may not use"),
    ({"ctl/a.c": '#include "tests/unit/unit.h"'}, "ctl may not use"),
    ({"relay/a.c": CALLS, "syncer/b.c": CALLED}, "relay may not use b_read"),
    ({"relay/a.c": f"static {CALLED}{CALLS}", "syncer/b.c": CALLED}, ""),
    ({"relay/a.c": '/* b_read() */ char *a = "b_read";', "syncer/b.c": CALLED}, ""),
    ({"relay/a.c": '#include "relay/../syncer/syncer.h"'}, "not named from the project's root"),
    ({"relay/a.cc": '#include "relay.h"'}, "not named from the project's root"),
    ({"lib/new/a.c": ""}, "not in the layout"),
    ({"ctl/x/a.c": CALLS, "ctl/y/b.c": CALLED}, ""),
    ({"ctl/x/a.c": CALLS, "ctl/y/b.c": CALLED, "ctl/y/c.c": '#include "ctl/z/d.h"',
      "ctl/z/d.h": '#include "ctl/x/a.h"'}, "folders in a circle"),
    ({"ctl/x/a.c": '#include "ctl/x/x_private.h"\n#include "ctl/y/y_internal.h"'}, ""),
    ({"ctl/x/a.c": '#include "ctl/y/y_private.h"'}, "y_private.h is not public"),
    ({"ctl/x/a.c": '#include "meta/y/y_internal.h"'}, "y_internal.h is not public"),
    ({f"ctl/m{n}.{suffix}": "" for n in range(20) for suffix in "ch"}, ""),
    ({f"ctl/m{n}.c": "" for n in range(21)}, "21 modules do not fit"),
    ({"ctl/a.c": TYPE, "tests/b.c": TYPE}, ""),
    ({"ctl/a.c": TYPE, "relay/b.c": "struct Reading {\n};"}, "Reading names a type in each of"),
    ({"lib/db/a.c": "int a = DB_TIDB;"}, ""),
    ({"syncer/a.c": "int a = DB_TIDB;"}, "ask server_can"),
    ({"meta/a.c": 'char *a = "sluice_progress";'}, ""),
    ({"loader/a.c": 'char *a = "SELECT 1 FROM sluice_progress";'}, "only meta/ names"),
])
def test_verdict(tmp_path, files, complaint):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    done = subprocess.run([sys.executable, Path(__file__).with_name("layering.py"), tmp_path],
                          capture_output=True, text=True)
    assert done.returncode == (1 if complaint else 0)
    assert complaint in done.stdout
