"""Turning a study and its data frames into the program's arguments."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .errors import BadInput
from .frames import as_frame, category_words, is_frame, write_frame
from .program import find_program, keys_by_kind

Study = str | os.PathLike[str] | Mapping[str, Any]
# The text of each key, by the title of its section. The top level has the empty title.
Sections = dict[str, dict[str, str]]
FOLDER_KEYS = {"output", "cohort"}
ROLES = ("id", "baseline", "end", "died", "death_date", "birth_date", "birth_year", "birth_month", "provider")
USUAL_IDS = ("id", "eid", "person_id", "subject_id")


def word_of(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    word = str(value)
    if not re.search(r"""[\s#'"]""", word):
        return word
    return '"' + word.replace('"', '"\'"\'"') + '"'


def text_of(value: Any) -> str:
    """A string stands as it would in a study file. A list gives words, and a dict gives NAME=VALUE pairs."""
    if isinstance(value, str):
        return value
    if isinstance(value, Mapping):
        value = [f"{name}={item}" for name, item in value.items()]
    return " ".join(map(word_of, value if isinstance(value, Iterable) else [value]))


def words_of(text: str) -> list[str]:
    """The reverse of `text_of`, up to any comment."""
    words = re.findall(r"""#.*|(?:"[^"]*"|'[^']*'|\S)+""", text)
    return [re.sub(r""""([^"]*)"|'([^']*)'""", r"\1\2", word) for word in words if word[0] != "#"]


def sections_of(study: Mapping[str, Any]) -> Sections:
    sections: Sections = {"": {}}
    for title, keys in study.items():
        if isinstance(keys, Mapping):
            sections[title] = {key: text_of(value) for key, value in keys.items() if value is not None}
        elif keys is not None:
            sections[""][title] = text_of(keys)
    return sections


def with_frames_named(study: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    """The study with a name in place of each frame that stands in it, and those frames by their names."""
    named, frames = dict(study), {}
    for title, keys in study.items():
        for key, value in keys.items() if isinstance(keys, Mapping) else ():
            if is_frame(value):
                frames[f"{title}.{key}"] = as_frame(value, f"{title}.{key}")
                named[title] = {**named[title], key: f"{title}.{key}"}
    return named, frames


def sections_in(text: str) -> Sections:
    """Only finds the keys of a study file. The program judges them."""
    sections: Sections = {"": {}}
    keys = sections[""]
    for line in text.splitlines():
        if title := re.match(r"\s*\[\s*([^.\]]*?)(\..*?)?\s*\]\s*(#|$)", line):
            keys = sections.setdefault(title[1].lower() + (title[2] or ""), {})
        elif setting := re.match(r"\s*(\w+)\s*=\s*(.*)", line):
            keys[setting[1].lower()] = setting[2]
    return sections


def study_in(text: str) -> dict[str, Any]:
    """A study file as the dict that means the same. A key with several words gets a list."""

    def value_of(text: str) -> str | list[str]:
        words = words_of(text)
        return words[0] if words == [text_of(words)] else words

    sections = {
        title: {key: value_of(text) for key, text in keys.items()}
        for title, keys in sections_in(text).items()
    }
    return {**sections.pop(""), **sections}


def file_text(sections: Sections) -> str:
    lines = []
    for title, keys in sections.items():
        lines += [f"[{title}]"] * bool(title) + [f"{key} = {text}" for key, text in keys.items()]
    for line in lines:
        if "\n" in line or "\r" in line:
            raise BadInput(f"study: {line!r} holds a line break; give several values as a list")
    return "\n".join(lines) + "\n"


def matches(name: str, patterns: Iterable[str]) -> bool:
    """As the program matches columns: `*` is the only pattern, and case and spaces do not count."""
    forms = (re.escape(pattern.replace(" ", "_")).replace(r"\*", ".*") for pattern in patterns)
    return any(re.fullmatch(form, name.replace(" ", "_"), re.IGNORECASE) for form in forms)


def categories_of_group(
    keys: Mapping[str, str], participants: Mapping[str, str], frames: Mapping[str, pd.DataFrame]
) -> list[str]:
    """What `categorical` must say of a group's features, since a table of text has no types and no order of levels."""
    if keys.keys() & {"name", "dataset", "genotypes", "events"}:
        return []
    source = keys if "file" in keys else participants
    tables = [source.get("file", "")]
    tables += words_of(" ".join([*tables, source.get("join", ""), keys.get("join", "")]))
    chosen = words_of(keys.get("columns", "" if "fields_from" in keys else "*"))
    left_out = words_of(keys.get("except", ""))
    # A pattern passes over the columns of ids and follow-up.
    roles = [word for key in ROLES for word in words_of(f"{keys.get(key, '')} {participants.get(key, '')}")]
    named = [word for word in chosen if "*" not in word]
    return [
        word
        for table in dict.fromkeys(tables)
        if table in frames
        for name, words in category_words(frames[table], lambda name: matches(name, chosen))
        if not matches(name, left_out) and (matches(name, named) or not matches(name, [*roles, *USUAL_IDS]))
        for word in words
    ]


@dataclass
class Call:
    """The program's arguments after the command, and what to call the temporary files that it mentions."""

    arguments: list[str] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)

    def set(self, title: str, key: str, text: str) -> None:
        self.arguments.append(f"--{title}{'.' if title else ''}{key}={text}")


def prepare(
    study: Study, frames: Mapping[str, pd.DataFrame], overrides: Mapping[str, Any], folder: Path
) -> Call:
    """Writes the frames, and a study that is a dict, into `folder`."""
    path_keys, other_keys = keys_by_kind(find_program())
    changed: Sections = {}
    for name, value in overrides.items():
        title, _, key = name.rpartition(".")
        changed.setdefault(title, {})[key] = text_of(value)
    if isinstance(study, Mapping):
        study, inline = with_frames_named(study)
        frames = {**frames, **inline}
        sections, path, base = sections_of(study), folder / "study.ini", Path()
        path.write_text(file_text(sections), encoding="utf-8")
        call = Call([str(path)], {re.escape(str(path)) + r"(:\d+)?": "study", "^command line: ": "study: "})
        # The program takes paths on its command line from the working directory, not from the study file's.
        for title, keys in (sections | {"": {"output": "results"} | sections[""]}).items():
            changed[title] = {key: keys[key] for key in keys if key in path_keys} | changed.get(title, {})
    elif isinstance(study, str | os.PathLike) and "\n" not in str(study):
        path = Path(study).expanduser()
        base = path.parent
        call = Call([os.path.join(".", path) if str(path).startswith("-") else str(path)])
        readable = frames and path.is_file()
        sections = sections_in(path.read_text("utf-8-sig", "replace")) if readable else {}
    else:
        raise BadInput("study: give the path of a study file, or a dict of sections such as `init` returns")

    files = {name: folder / f"table-{place}.csv" for place, name in enumerate(frames, 1)}
    unused = set(frames)
    merged = {title: sections.get(title, {}) | changed.get(title, {}) for title in sections | changed}
    for title, keys in merged.items():
        for key, text in keys.items():
            words = [text] if text in frames else words_of(text)
            if key in path_keys - other_keys - FOLDER_KEYS and frames.keys() & words:
                start = Path() if key in changed.get(title, {}) else base
                changed.setdefault(title, {})[key] = text_of(
                    [files.get(word, start / word) for word in words]
                )
                unused -= set(words)
        if title.startswith("features.") and (
            more := categories_of_group(keys, merged.get("participants", {}), frames)
        ):
            changed.setdefault(title, {})["categorical"] = text_of(
                words_of(keys.get("categorical", "")) + more
            )
    if unused and sections:
        raise BadInput(
            f"tables: no `file` of the study names {min(unused)}; correct its name, or leave it out"
        )

    for name, file in files.items():
        write_frame(frames[name], name, file)
        call.names[f"({re.escape(str(folder))}/)?{re.escape(file.name)}"] = name
    for title, keys in changed.items():
        for key, text in keys.items():
            call.set(title, key, text)
    return call
