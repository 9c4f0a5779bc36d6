import re
from pathlib import Path

from hazardctl import _core

ROOT = Path(__file__).resolve().parents[2]
README = ROOT / "README.md"
PAGES = [*ROOT.glob("docs/*.md"), *ROOT.glob("models/*.md")]


def test_the_safety_page_lists_every_fault_as_the_core_has_it():
    page = (ROOT / "docs" / "safety.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `(\w+)` \| ([\w ]+) \| (.+) \|$", page.split("## Faults")[1].split("\n## ")[0], re.M)
    listed = [(name, reaction.upper().replace(" THE", "").replace(" ", "_"), cause) for name, reaction, cause in rows]
    assert listed == [(row.name, row.reaction.name, row.cause) for row in _core.FAULTS.values()]


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.M | re.S)


def links(page):
    """Each file that it links to, with the heading if it names one."""
    targets = [target.partition("#") for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page))]
    return [((page.parent / name).resolve() if name else page, anchor) for name, _, anchor in targets]


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        f"{page.name} links to {file.name}#{anchor}"
        for page in (README, *PAGES)
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert not broken


def test_the_readme_lists_every_page():
    assert not set(PAGES) - {file for file, _ in links(README)}
