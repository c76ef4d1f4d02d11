"""An intent as it is stored in etcd. Every later release must read every format ever written."""

import json
from datetime import datetime
from typing import Any

from kubectl_etcd.core.model.intent import Arrival, Departure, Intent, Replacement, Role, Stage
from kubectl_etcd.core.model.node_metadata import NodeMetadata
from kubectl_etcd.core.model.nodes import Taint
from kubectl_etcd.core.settings import stored

# Format 2 adds what external etcd needs. A release that does not know it must leave it alone.
# Format 3 is for as long as a new node has settings to get, which an earlier release would drop.
STACKED, EXTERNAL, CARRYING = 1, 2, 3


class UnreadableRecord(Exception):
    pass


def encode(intent: Intent) -> str:
    plain = EXTERNAL if intent.is_external else STACKED
    carries = any(map(_carries, intent.arrivals))
    return json.dumps(
        {
            "format": CARRYING if carries else plain,
            **({"external": intent.is_external} if carries else {}),
            "id": intent.id,
            "command": intent.words,
            "clusterID": f"{intent.cluster_id:x}",
            "swaps": [
                {
                    "old": replacement.old
                    and _encode_departure(replacement.old, intent.is_external),
                    "new": replacement.new and _encode_arrival(replacement.new, intent.is_external),
                    "inPlace": replacement.in_place,
                }
                for replacement in intent.replacements
            ],
            "priorMembers": [f"{member_id:x}" for member_id in intent.prior_members],
            "survivedAnyZone": intent.survived_any_zone,
            "startedBy": intent.started_by,
            "startedAt": intent.started_at.isoformat(),
            "finishedAt": intent.finished_at and intent.finished_at.isoformat(),
            **({"role": intent.role} if intent.is_external else {}),
        }
    )


def decode(text: str | bytes) -> Intent:
    try:
        data = json.loads(text)
        if data["format"] not in (STACKED, EXTERNAL, CARRYING):
            raise UnreadableRecord(f"it has format {data['format']}, from a later release")
        return Intent(
            id=data["id"],
            words=tuple(data["command"]),
            cluster_id=int(data["clusterID"], 16),
            replacements=tuple(
                Replacement(
                    old=replacement["old"] and _decode_departure(replacement["old"]),
                    new=replacement["new"] and _decode_arrival(replacement["new"]),
                    in_place=replacement["inPlace"],
                )
                for replacement in data["swaps"]
            ),
            prior_members=tuple(int(member_id, 16) for member_id in data["priorMembers"]),
            survived_any_zone=data["survivedAnyZone"],
            started_by=data["startedBy"],
            started_at=datetime.fromisoformat(data["startedAt"]),
            finished_at=data["finishedAt"] and datetime.fromisoformat(data["finishedAt"]),
            is_external=data["format"] == EXTERNAL
            or (data["format"] == CARRYING and data["external"]),
            role=data.get("role") and Role(data["role"]),
        )
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UnreadableRecord(f"it is damaged ({type(error).__name__}: {error})") from error


def _encode_departure(old: Departure, is_external: bool) -> dict[str, Any]:
    events_id = None if old.events_member_id is None else f"{old.events_member_id:x}"
    return {
        "name": old.name,
        "address": old.address,
        "dataDir": old.data_dir,
        "memberID": None if old.member_id is None else f"{old.member_id:x}",
        "memberName": old.member_name,
        "nodeUID": old.node_uid,
        "machineID": old.machine_id,
        "wasCordoned": old.was_cordoned,
        "wasRival": old.was_rival,
        "unerased": old.is_unerased,
        **({"eventsMemberID": events_id, "keeps": old.keeps} if is_external else {}),
    }


def _decode_departure(data: dict[str, Any]) -> Departure:
    return Departure(
        name=data["name"],
        address=data["address"],
        data_dir=data["dataDir"],
        member_id=data["memberID"] and int(data["memberID"], 16),
        member_name=data["memberName"],
        node_uid=data["nodeUID"],
        machine_id=data["machineID"],
        was_cordoned=data["wasCordoned"],
        was_rival=data["wasRival"],
        is_unerased=data["unerased"],
        events_member_id=data.get("eventsMemberID") and int(data["eventsMemberID"], 16),
        keeps=data.get("keeps") and Role(data["keeps"]),
    )


def _encode_arrival(new: Arrival, is_external: bool) -> dict[str, Any]:
    return {
        "host": new.host,
        "name": new.name,
        "address": new.address,
        "machineID": new.machine_id,
        "zone": new.zone,
        "stage": new.stage.value,
        "marks": new.node_metadata and _encode_metadata(new.node_metadata),
        **({"carried": stored.encode(new.carried)} if new.carried else {}),
        "announced": new.is_announced,
        **({"roles": new.roles, "memberName": new.member_name} if is_external else {}),
    }


def _decode_arrival(data: dict[str, Any]) -> Arrival:
    return Arrival(
        host=data["host"],
        name=data["name"],
        address=data["address"],
        machine_id=data["machineID"],
        zone=data["zone"],
        stage=Stage(data["stage"]),
        node_metadata=data["marks"] and _decode_metadata(data["marks"]),
        carried=stored.decode(data["carried"]) if "carried" in data else None,
        is_announced=data["announced"],
        roles=tuple(map(Role, data.get("roles", Role))),
        member_name=data.get("memberName", ""),
    )


def _carries(new: Arrival) -> bool:
    return bool(
        (new.carried and not new.carried.is_empty)
        or (new.node_metadata and new.node_metadata.annotations)
    )


def _encode_metadata(node_metadata: NodeMetadata) -> dict[str, Any]:
    return {
        "labels": node_metadata.labels,
        "taints": [taint.as_in_a_node() for taint in node_metadata.taints],
        **({"annotations": node_metadata.annotations} if node_metadata.annotations else {}),
    }


def _decode_metadata(data: dict[str, Any]) -> NodeMetadata:
    taints = tuple(Taint(t["key"], t["effect"], t["value"]) for t in data["taints"])
    return NodeMetadata(data["labels"], taints, data.get("annotations", {}))
