"""What a new node gets, as its operation's record holds it. No file's content is in it."""

from typing import Any

from kubectl_etcd.core.settings.model import Carried, Copy, Omission


def encode(carried: Carried) -> dict[str, Any]:
    return {
        "origin": carried.origin,
        "settings": [{"path": path, "value": value} for path, value in carried.settings.items()],
        "kubeletArguments": carried.kubelet_arguments,
        "copies": [
            {"path": c.path, "sha256": c.sha256, "renames": c.renames, "becomes": c.becomes}
            for c in carried.copies
        ],
        "folders": carried.folders,
        "present": carried.present,
        "dataDir": carried.data_dir,
        "omissions": [
            {
                "setting": o.setting,
                "reason": o.reason,
                "cure": o.cure,
                "acceptable": o.is_acceptable,
            }
            for o in carried.omissions
        ],
    }


def decode(data: dict[str, Any]) -> Carried:
    return Carried(
        origin=data["origin"],
        settings={tuple(setting["path"]): setting["value"] for setting in data["settings"]},
        kubelet_arguments={flag: tuple(each) for flag, each in data["kubeletArguments"].items()},
        copies=tuple(
            Copy(c["path"], c["sha256"], c["renames"], c["becomes"]) for c in data["copies"]
        ),
        folders=tuple(data["folders"]),
        present=tuple(data["present"]),
        data_dir=data["dataDir"],
        omissions=tuple(
            Omission(o["setting"], o["reason"], o["cure"], o["acceptable"])
            for o in data["omissions"]
        ),
    )
