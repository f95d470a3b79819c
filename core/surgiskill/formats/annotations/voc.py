"""Pascal VOC: an XML file for each picture. Pixels count from 1, and a box includes its last."""

from pathlib import Path, PurePosixPath
from xml.etree.ElementTree import Element

from surgiskill.errors import InputError
from surgiskill.formats.annotations.dataset import Dataset
from surgiskill.formats.annotations.markup import details_of, escape, root_tag, write_xml
from surgiskill.formats.annotations.model import Annotations
from surgiskill.formats.annotations.names import picture_names, write_side_file
from surgiskill.formats.annotations.reading import Reading, number, picture_hint

_SIDES = ("xmin", "ymin", "xmax", "ymax")


def is_voc(dataset: Dataset) -> bool:
    return any(root_tag(path) == "annotation" for path in dataset.find(".xml"))


def read_voc(dataset: Dataset) -> Annotations:
    reading = Reading(dataset)
    for path in dataset.each(dataset.check_boxes(dataset.find(".xml"), b"<bndbox")):
        name, root = dataset.name(path), dataset.xml(path)
        if root.tag != "annotation":
            raise InputError(f"{name}: starts with <{root.tag}>, and Pascal VOC with <annotation>.")
        # Files get renamed more often than their <filename>, so their own name comes first.
        hint = PurePosixPath(dataset.relative(path))
        named = hint.parent / picture_hint(root.findtext("filename", "").strip()).name
        hint = named if not dataset.picture(hint) and dataset.picture(named) else hint
        size = _children(root.find("size"))
        index = reading.add_picture(name, hint, size.get("width"), size.get("height"))
        for position, item in enumerate(root.findall("object"), 1):
            place, fields = f"{name}, object {position}", _children(item)
            sides = _children(item.find("bndbox"))
            x1, y1, x2, y2 = (number(sides.get(side), place, side) for side in _SIDES)
            for group in item.findall("attributes"):
                fields |= {each.findtext("name", ""): each.findtext("value", "") for each in group}
            label = item.findtext("name")
            reading.add_box(place, index, label, [x1 - 1, y1 - 1, x2, y2], fields)
    return reading.finish()


def _children(element: Element | None) -> dict[str, str]:
    return {} if element is None else {each.tag: (each.text or "").strip() for each in element}


def write_voc(annotations: Annotations, folder: Path) -> list[Path]:
    names = picture_names(annotations.frames)
    for part in ("Annotations", "ImageSets/Main"):
        (folder / part).mkdir(parents=True)
    for name, (frame, boxes) in zip(names, annotations.by_frame(), strict=True):
        size = f"<width>{frame.width}</width><height>{frame.height}</height><depth>3</depth>"
        lines = [f"  <filename>{escape(name.name)}</filename>", f"  <size>{size}</size>"]
        for box in boxes:
            corners = zip(_SIDES, (box.x1 + 1, box.y1 + 1, box.x2, box.y2), strict=True)
            is_cut = min(box.x1, box.y1, frame.width - box.x2, frame.height - box.y2) < 0
            attributes = "".join(
                f"<attribute><name>{key}</name><value>{value}</value></attribute>"
                for key, value in details_of(box)
            )
            lines += [
                f"  <object>\n    <name>{escape(box.label)}</name>",
                f"    <pose>Unspecified</pose><truncated>{is_cut:d}</truncated>"
                f"<difficult>0</difficult><occluded>{box.occluded:d}</occluded>",
                f"    <bndbox>{''.join(f'<{k}>{v:.10g}</{k}>' for k, v in corners)}</bndbox>",
                f"    <attributes>{attributes}</attributes>\n  </object>",
            ]
        path = folder / "Annotations" / f"{name.stem}.xml"
        write_xml(path, ["<annotation>", *lines, "</annotation>"])
    listed = "".join(f"{name.stem}\n" for name in names)
    (folder / "ImageSets/Main/default.txt").write_text(listed, encoding="utf-8")
    # CVAT and Datumaro take the labels from here, and else allow only VOC's own twenty.
    labels = dict.fromkeys(["background", *annotations.labels])
    labelmap = "".join(f"{label}:::\n" for label in labels)
    (folder / "labelmap.txt").write_text(labelmap, encoding="utf-8")
    write_side_file(folder, names, annotations.frames)
    return [folder / "JPEGImages" / name for name in names]
