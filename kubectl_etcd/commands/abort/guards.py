"""Guards on `abort`. They are few, since it is the cure for several others."""

from kubectl_etcd.core import advice
from kubectl_etcd.core.safety.case import Case, Remarks
from kubectl_etcd.core.safety.judge import Guards


def _split_brain(case: Case) -> Remarks:
    yield from filter(None, [advice.about_wrong_etcd(case.cluster)])


def _locked(case: Case) -> Remarks:
    if holder := case.cluster.lock_holder:
        yield advice.about_lock(holder)


def _api_unavailable(case: Case) -> Remarks:
    if not case.cluster.config:
        yield advice.without_api(case.cluster)


ABORT_GUARDS: Guards[Case] = {
    "split-brain": (_split_brain,),
    "locked": (_locked,),
    "api-unavailable": (_api_unavailable,),
}
