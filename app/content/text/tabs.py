"""Moves the label of each tab to the top of its panel, where a text without tabs needs it."""

from itertools import islice

from turbohtml import Element, Text

from longline.content.text.code_listings import element_children, has_over

_MOST_TABS = 30
_LEVELS = 3  # how far above its tabs a set's own element may be
_TARGETS = ("aria-controls", "data-bs-target", "data-target", "href")


def label_radio_tabs(label: Element) -> None:
    """If `label` is the first of a row of labels for radio buttons, and as many panels follow."""
    row = label.parent
    if not isinstance(row, Element) or has_over(6 * _MOST_TABS, row) or row.closest("form p, fieldset") is not None:
        return
    children = [child for child in element_children(row) if child.tag != "input"]
    labels = [child for child in children if child.tag == "label"]
    if len(labels) < 2 or labels[0] != label or children[children.index(label) :][: len(labels)] != labels:
        return
    after = children[children.index(labels[-1]) + 1 :]
    if not after:
        after = [node for node in islice(row.next_siblings, 2 * _MOST_TABS) if isinstance(node, Element)]
    panels = after if len(after) == len(labels) else element_children(after[0]) if after else []
    if len(panels) == len(labels):
        around = row.parent or row
        if any(field.attr("type") == "radio" for field in islice(around.iter_elements("input"), _MOST_TABS)):
            _move(labels, panels)


def label_aria_tabs(tab_list: Element) -> None:
    tabs = tab_list.select("[role=tab]") or tab_list.select("a, button")
    if not 0 < len(tabs) <= _MOST_TABS:
        return
    targets = [next(filter(None, map(tab.attr, _TARGETS)), "").removeprefix("#") for tab in tabs]
    for around in islice(tab_list.ancestors, _LEVELS):
        panels = around.select("[role=tabpanel], .tab-pane")
        by_id = {panel.attr("id"): panel for panel in panels}
        if all(target in by_id for target in targets):
            panels = [by_id[target] for target in targets]
        if panels:
            if len(panels) == len(tabs):
                _move(tabs, panels)
            return


def _move(labels: list[Element], panels: list[Element]) -> None:
    for label, panel in zip(labels, panels, strict=True):
        if label in panel.ancestors:
            continue
        title = Element("summary")
        title.append(Text(" ".join(label.stripped_strings)))
        label.extract()
        panel.attrs["role"] = "tabpanel"  # a click shows it, so it does not count as hidden
        if panel.tag == "pre":
            panel.insert_before(title)
        else:
            panel.insert(0, title)
