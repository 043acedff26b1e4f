import json

import pytest
from harness.program import Reporter

ENTRY = '{"alias": "机房 1", "hostname": "10.0.0.5", "user": "alice", "port": "2222", "password": "s3cret,]", "colour": "red",}'


@pytest.fixture
def servers(tmp_path):
    def run(*words, **options):
        return Reporter(HOME=tmp_path).run("servers", *words, **options)

    run.file = tmp_path / ".config/gpu-report/servers.json"
    run.file.parent.mkdir(parents=True)
    return run


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_from_notepad_loads_and_an_edit_loses_nothing(servers, encoding):
    servers.file.write_text(f"[\n{ENTRY},\n]\n", encoding=encoding, newline="\r\n")
    listing = servers("list", "--json")
    (entry,) = json.loads(listing.stdout)["servers"]
    assert (entry["alias"], entry["port"], entry["login"]) == ("机房 1", 2222, "password")
    assert "s3cret" not in listing.stdout + servers("list").stdout
    servers("edit", "机房 1", "--user", "bob")
    assert json.loads(servers.file.read_text()) == [
        {
            "alias": "机房 1",
            "hostname": "10.0.0.5",
            "user": "bob",
            "port": 2222,
            "password": "s3cret,]",
            "colour": "red",
        }
    ]
    assert servers.file.stat().st_mode & 0o777 == 0o600


def test_a_list_with_a_password_is_closed_unless_it_is_in_a_place_of_the_users_choice(servers, tmp_path):
    shared = tmp_path / "shared.json"
    for path in servers.file, shared:
        path.write_text(f"[{ENTRY}]")
        path.chmod(0o644)
    assert servers("list").stderr == "" and "chmod 600" in servers("list", "--servers", shared).stderr
    assert [path.stat().st_mode & 0o777 for path in (servers.file, shared)] == [0o600, 0o644]


def test_add_edit_and_remove(servers):
    servers("add", "a", "alice@a.example.org", "--password", input="pass word\n")
    servers("add", "b", "--hostname", "b.example.org", "--conda-root", "/opt/conda")
    assert json.loads(servers.file.read_text())[0]["password"] == "pass word"
    assert "another server has that alias" in servers("edit", "b", "--alias", "A", code=2).stderr
    assert "hunter2" not in servers("edit", "a", "--password", "hunter2", code=2).stderr
    assert "hunter2" not in servers("add", "c", "h", "--password=hunter2", code=2).stderr
    servers("edit", "a", "--key")
    servers("remove", "b")
    assert json.loads(servers.file.read_text()) == [
        {"alias": "a", "hostname": "a.example.org", "user": "alice"}
    ]
    assert "the list has a" in servers("remove", "b", code=2).stderr


@pytest.mark.parametrize(
    "text, message",
    [
        ('[\n{"alias": "a",\n"password": "s3cret" "port": 1}]', "servers.json:3: this is not JSON"),
        ('{"alias": "a"}', "must be a list"),
        ('[{"alias": "a"}]', "server 'a': it needs a hostname"),
        ('[{"alias": "a", "hostname": "-oProxyCommand=x"}]', "is no hostname"),
        ('[{"alias": "a", "hostname": "h", "port": 70000}]', "1 to 65535"),
        ('[{"alias": "a", "hostname": "h", "identity_file": "C:\\new"}]', "control character"),
        ("[" * 100000, "not JSON"),
        (" " * 2**21, "limit of 1 MiB"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_explained_and_left_alone(servers, text, message):
    servers.file.write_text(text)
    error = servers("add", "x", "h", code=2).stderr
    assert message in error and "s3cret" not in error and servers.file.read_text() == text
