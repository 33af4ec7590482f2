"""The passwords of an export, and those of `encrypt`, are under the key of the master's store."""
import base64

import pytest
import yaml
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from harness import assert_same
from harness.files import SOURCE, TASK
from harness.server import PASSWORD

DM_PUBLIC_KEY = bytes.fromhex("a529b7665997f043a30ac8fadcb51d6aa032c226ab5b7750530b12b8c1a16a48")
FILES = {f"sources/{SOURCE}.yaml": "from", f"tasks/{TASK}.yaml": "target-database"}


def decrypt(text, key):
    """As DM does."""
    sealed = base64.b64decode(text)
    return Cipher(algorithms.AES(key), modes.CFB(sealed[:16])).decryptor().update(sealed[17:])


@pytest.mark.embedded
def test_an_export_opens_only_with_its_stores_key(source, target, new_cluster):
    old = new_cluster().start()
    old.replicate(source, target)
    key_path, export = old.folder / "master/secret.key", old.folder / "configs"
    message = old.dmctl("config", "export")["msg"]
    documents = {name: yaml.safe_load((export / name).read_text()) for name in FILES}
    for sealed in (*(documents[name][section]["password"] for name, section in FILES.items()),
                   old.dmctl("encrypt", PASSWORD)["ciphertext"]):
        assert decrypt(sealed, DM_PUBLIC_KEY) != PASSWORD.encode()
        assert decrypt(sealed, bytes.fromhex(key_path.read_text())) == PASSWORD.encode()
    assert str(key_path) in message

    def stop(cluster):
        cluster.dmctl("stop-task", TASK)
        cluster.dmctl("operate-source", "stop", SOURCE)

    def import_and_replicate(cluster, database, *flags):
        source.sql(f"CREATE DATABASE {database}", f"CREATE TABLE {database}.t (id INT PRIMARY KEY)")
        cluster.dmctl("config", "import", "--path", export, *flags)
        cluster.wait_synced()
        assert_same(source, target)
        stop(cluster)

    stop(old)
    import_and_replicate(old, "same_store")
    new = new_cluster().start()
    for flags in [], ["--secret-key-path", new.write("wrong.key", "5a" * 32)]:
        refusal = new.refused("config", "import", "--path", export, *flags).text
        assert "key of another master's store" in refusal and "--secret-key-path" in refusal
    assert new.dmctl("operate-source", "show")["sources"] == []
    import_and_replicate(new, "other_store", "--secret-key-path", key_path)

    # Earlier exports are under DM's public key.
    for name, section in FILES.items():
        sealed = new.run("dmctl", "-encrypt", PASSWORD).stdout.strip()
        assert decrypt(sealed, DM_PUBLIC_KEY) == PASSWORD.encode()
        documents[name][section]["password"] = sealed
        (export / name).write_text(yaml.safe_dump(documents[name]))
    import_and_replicate(new, "earlier_export")
