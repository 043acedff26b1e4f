"""Holds the catalogues of messages to the source that uses them, and to each other."""
import ast
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# In these contexts the msgid is not the id of a message.
OWN_KEYS = {"joint", "field", "label"}
PLACE = re.compile(r"\{(\d+)(?::([^}]*))?\}")
FLAG_OR_COMMAND = re.compile(r"(?<![\w-])--[a-z{]|`gpu-report|`import`|GPU_REPORT_")
# The comments that let an entry name a flag without a wording for pages.
EXCUSES = {"Not on pages.", "Names another program's options."}
TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|\'(?:[^\'\\]|\\.)\'|//.*|[(\[{}\]),]|[^\s]')


def read_catalogue(path):
    """By context and id: the words, and the comment for translators."""
    entries = {}
    for block in path.read_text().split("\n\n"):
        fields = {
            name: "".join(map(ast.literal_eval, text.strip().split("\n")))
            for name, text in re.findall(r'^(msg\w+) ((?:".*"\n?)+)', block, re.M)
        }
        if fields.get("msgid"):
            comment = " ".join(re.findall(r"^#\. (.*)", block, re.M))
            entries[fields.get("msgctxt", ""), fields["msgid"]] = fields["msgstr"], comment
    return entries


def count_arguments(source, start):
    """Of the call whose bracket is at `start`."""
    depth, commas = 0, 0
    for token in TOKEN.finditer(source, start):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        commas += depth == 1 and token[0] == ","
        if depth == 0:
            return commas + 1 if source[start + 1 : token.start()].strip() else 0


def uses(root=ROOT):
    """Each place that makes a message: the file and line, the id, and how many arguments it gives."""
    for path in sorted(path for path in (root / "reporter").rglob("*") if path.suffix in (".cpp", ".h")):
        source = re.sub(
            r"^\s*//.*", lambda comment: "\n" * comment[0].count("\n"), path.read_text(), flags=re.M
        )
        for use in re.finditer(r'(\bhas\()?"(\w+)"_msg(\()?', source):
            count = None if use[1] else count_arguments(source, use.end() - 1) if use[3] else 0
            yield f"{path.relative_to(root)}:{source.count(chr(10), 0, use.start()) + 1}", use[2], count
    for path in sorted((root / "reporter").rglob("*.sh")):
        for use in re.finditer(
            r"\b(?:refuse|fail|warn)_with (\w+)((?: \"(?:[^\"$]|\$\(.*?\)|\$)*\")*)", path.read_text()
        ):
            yield str(path.relative_to(root)), use[1], len(re.findall(r' "(?:[^"$]|\$\(.*?\)|\$)*"', use[2]))


def places_in(words):
    return {int(place) for place, _ in PLACE.findall(words)}


def faults_of_uses(english, all_uses):
    for place, name, count in all_uses:
        if ("", name) not in english:
            yield f"{place}: {name} is not in en.po"
        elif count is not None and (taken := places_in(english["", name][0])) != set(range(count)):
            yield f"{place}: {name} gets {count} arguments, and en.po uses {sorted(taken)}"
    used = {name for _, name, count in all_uses if count is not None}
    for context, name in english:
        if context not in OWN_KEYS and name not in used:
            yield f"en.po: {name} is never used"


def faults_of_pages(english, catalogue, file):
    for (context, name), (words, _) in catalogue.items():
        is_excused = ("", name) not in english or english["", name][1] in EXCUSES
        is_shown = context == "page" or context == "" and ("page", name) not in catalogue
        if is_shown and not is_excused and FLAG_OR_COMMAND.search(words):
            yield f"{file}: {name} would name a flag or a command on a page"


def faults_of_translation(english, catalogue, file):
    for context, name in english:
        if (context, name) not in catalogue:
            yield f"{file}: {context} {name} is missing"
    for (context, name), (words, _) in catalogue.items():
        original = name if context == "label" else english.get((context, name), [None])[0]
        if context in ("joint", "field"):
            continue
        if original is None:
            yield f"{file}: {context} {name} is not in en.po"
            continue
        # An argument that only chooses between singular and plural need not show.
        needed = {int(place) for place, form in PLACE.findall(original) if "|" not in form}
        allowed = (
            places_in(english["", name][0])
            if ("", name) in english and context == "page"
            else places_in(original)
        )
        if not needed <= places_in(words) <= allowed:
            yield f"{file}: {context} {name} has other arguments than its English"


def faults_of_labels(catalogue, file, root):
    pages = (root / "reporter/web/pages").glob("*.js")
    used = {text for page in pages for text in re.findall(r'\bt\(\s*"([^"]+)"', page.read_text())}
    translated = {name for context, name in catalogue if context == "label"}
    yield from (f"{file}: label {text} is missing" for text in sorted(used - translated))
    yield from (f"{file}: label {text} is never used" for text in sorted(translated - used))


def faults(folder=ROOT / "reporter/messages", root=ROOT):
    english = read_catalogue(folder / "en.po")
    yield from faults_of_uses(english, list(uses(root)))
    for path in sorted(folder.glob("*.po")):
        catalogue = read_catalogue(path)
        yield from faults_of_pages(english, catalogue, path.name)
        yield from faults_of_translation(english, catalogue, path.name)
        if path.name != "en.po":
            yield from faults_of_labels(catalogue, path.name, root)
