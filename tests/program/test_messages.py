"""The catalogues against the source, and the languages as a user meets them."""

import json
import re
import shutil
import subprocess

import pytest

from harness.program import ROOT, Reporter
from harness.sidecar import Sidecar
from lint import catalogue

CHINESE = re.compile("[\u4e00-\u9fff]")
GERMAN = """
msgid ""
msgstr "Content-Type: text/plain; charset=UTF-8\\n"

msgid "language_name"
msgstr "Deutsch"

msgid "needs_number_above_0_not"
msgstr "{1} ist für --{0} zu klein"

msgctxt "label"
msgid "Account"
msgstr "Konto"
"""


def test_the_catalogues_are_in_step_with_the_source():
    assert list(catalogue.faults()) == []


@pytest.mark.parametrize(
    "file, old, new, fault",
    [
        ("util/ini.cpp", '"not_a_text_file"_msg(path)', '"no_text"_msg(path)', "no_text is not in en.po"),
        ("util/ini.cpp", '"not_a_text_file"_msg(path)', "verbatim(path)", "not_a_text_file is never used"),
        (
            "util/ini.cpp",
            '_file"_msg(path)',
            '_file"_msg(path, f(1, ","))',
            "not_a_text_file gets 2 arguments",
        ),
        ("messages/zh.po", "{0} 不是文本文件", "不是文本文件", "not_a_text_file has other arguments"),
        ("messages/zh.po", 'msgid "not_a_text_file"', 'msgid "no_text"', "not_a_text_file is missing"),
        ("messages/en.po", "save it as UTF-8", "give --encoding", "not_a_text_file would name a flag"),
    ],
)
def test_a_catalogue_that_is_out_of_step_is_found(tmp_path, file, old, new, fault):
    shutil.copytree(ROOT / "reporter", tmp_path / "reporter")
    path = tmp_path / "reporter" / file
    path.write_text(path.read_text().replace(old, new))
    assert any(fault in found for found in catalogue.faults(tmp_path / "reporter/messages", tmp_path))


@pytest.fixture
def site(tmp_path):
    (tmp_path / "state/ledger").mkdir(parents=True)
    add_german(tmp_path / "gpu-report")

    def speaking(language):
        (tmp_path / "gpu-report/gpu-report.conf").write_text(f"[general]\nlanguage = {language}\n")
        return Reporter(XDG_CONFIG_HOME=tmp_path, GPU_REPORT_STATE_DIR=tmp_path / "state")

    return speaking


def add_german(folder):
    (folder / "languages").mkdir(parents=True)
    subprocess.run(["msgfmt", "-o", folder / "languages/de.mo", "-"], input=GERMAN.encode(), check=True)


def test_sentences_follow_the_language_and_keys_and_codes_do_not(site):
    english, chinese = (
        site(name).json("--since", "2026-01-01", "--until", "2026-02-01") for name in ("en", "ZH")
    )
    assert english["warning_codes"] == ["ledger_holds_no_jobs_yet"]
    assert CHINESE.search(chinese.pop("warnings")[0]) and not CHINESE.search(english.pop("warnings")[0])
    assert chinese == english
    assert site("zh").error("--jobs", "--top", "0").startswith("gpu-report: 错误：--top 需要大于 0 的数")


def test_a_site_adds_a_language_and_what_it_lacks_is_english(site, tmp_path):
    assert site("de").error("--jobs", "--top", "0") == "gpu-report: error: '0' ist für --top zu klein\n"
    assert "de, en, zh" in site("fr").error("--jobs")
    for damaged in GERMAN.encode(), (tmp_path / "gpu-report/languages/de.mo").read_bytes()[:-3]:
        (tmp_path / "gpu-report/languages/fr.mo").write_bytes(damaged)
        assert "fr.mo" in site("fr").error("--jobs")


@pytest.mark.parametrize(
    "words, status, code",
    [
        (["--jobs", "--top", "0"], 2, "needs_number_above_0_not"),
        (["--since", "soon"], 2, "cannot_read_write_age_such"),
        (["--no-such-flag"], 2, None),
        (["--config", "/nonexistent"], 2, None),
        (["ledger", "status", "--state-dir", "/nonexistent"], None, None),
        (["--free"], 3, None),
    ],
)
def test_under_json_an_error_is_json_too(site, words, status, code):
    result = site("en").run(*words, "--json", code=status, env={"PATH": "/nonexistent"})
    error = json.loads(result.stdout)
    assert result.returncode > 1 and result.stderr.endswith(f"error: {error['error']}\n")
    assert error["code"] == (code or error["code"]) and isinstance(error["arguments"], list)


def test_one_sidecar_words_each_reply_for_its_reader(site):
    sidecar = Sidecar(site("en"))
    add_german(sidecar.dir)
    with sidecar:
        plain, page, chinese, german = (
            sidecar.get("usage", status=400, jobs=1, top="0", **wording).json
            for wording in ({}, {"reader": "page"}, {"lang": "zh-CN", "reader": "page"}, {"lang": "de"})
        )
        assert {reply["code"] for reply in (plain, page, chinese, german)} == {"needs_number_above_0_not"}
        assert plain["arguments"] == chinese["arguments"] == ["top", "'0'"]
        assert "--top" in plain["error"] and "--" not in page["error"] + chinese["error"]
        assert CHINESE.search(chinese["error"]) and "zu klein" in german["error"]
        assert "de, en, zh" in sidecar.get("usage", status=400, lang="fr").json["error"]
        labels = sidecar.get("labels", lang="de").json
        assert labels["labels"] == {"Account": "Konto"}
        assert {"code": "de", "name": "Deutsch"} in labels["languages"]

        # A command line that asks it gets its own language, and the same codes as by itself.
        for language in "en", "zh":
            question = site(language), "-p", "nowhere", "--since", "1d"
            direct, asked = (
                question[0].json(*question[1:], *way, code=2) for way in ([], ["--sidecar", sidecar.url])
            )
            assert asked == direct and direct["code"] == "there_no_in_ledger"
