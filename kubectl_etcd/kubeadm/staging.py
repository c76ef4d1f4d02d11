"""Making a member's new data beside its old, which nothing here changes."""

from kubectl_etcd.core.installation import Installation
from kubectl_etcd.core.nodes import ASIDE_FOLDER, STATE_DIR, StaticPod
from kubectl_etcd.core.rescue import ticket as tickets
from kubectl_etcd.core.rescue.scene import MemberHost
from kubectl_etcd.etcd import wal
from kubectl_etcd.hosts import files
from kubectl_etcd.hosts.host import Host
from kubectl_etcd.kubeadm.paths import PROCESSES

TOOLS_DIR = f"{STATE_DIR}/tools"
SECONDS = 120

HAS_TOOLS = """
has_image() { ctr -n k8s.io images ls -q 2>/dev/null | grep -qxF -e "$image"; }
hosts_programs() { found=$(command -v etcdutl) && [ -x "${found%/*}/etcd" ] && echo "${found%/*}"; }
has_tools() { members_programs >/dev/null || has_image || hosts_programs >/dev/null; }
"""
CLEAR = f"""
! grep -qF " {TOOLS_DIR}/image " /proc/mounts || ctr -n k8s.io images unmount --rm {TOOLS_DIR}/image
rm -rf "$work" {TOOLS_DIR}; rmdir "${{work%/*}}" {STATE_DIR} 2>/dev/null || true
"""
# Copies, since the container they come from is about to stop. Old images have no etcdutl.
_PREPARE = f"""{PROCESSES}{HAS_TOOLS}{CLEAR}
umask 077; mkdir -p "$work" {TOOLS_DIR}/image; cd {TOOLS_DIR}
take() {{ cp "$1/etcd" "$1/etcdctl" . && {{ [ ! -e "$1/etcdutl" ] || cp "$1/etcdutl" .; }}; }}
if from=$(members_programs) && take "$from" 2>/dev/null; then :
elif has_image; then
  ctr -n k8s.io images mount "$image" {TOOLS_DIR}/image >/dev/null
  take image/usr/local/bin 2>/dev/null || take image/usr/bin
  ctr -n k8s.io images unmount --rm {TOOLS_DIR}/image >/dev/null
else
  from=$(hosts_programs) || fail "etcd's programs are nowhere to be had"; take "$from"
fi
[ -e etcdutl ] || ln -s etcdctl etcdutl
"""
RECEIVE = f'{files.PUT}put "$work/snapshot.db" 600 snapshot'
_STAGE = f"""{files.PUT}
umask 077; cd "$work"
[ "$(head -c -32 snapshot.db | sha256sum | cut -c1-64)" = "$sha256" ] ||
  fail "the snapshot that arrived is not the one that was verified"
env -i {TOOLS_DIR}/etcdutl snapshot restore snapshot.db --data-dir=new --name="$name" \\
  --initial-advertise-peer-urls="$peer_urls" --initial-cluster="$cluster" \\
  --initial-cluster-token="$token" --bump-revision="$bump" --mark-compacted >log 2>&1 ||
  fail "etcdutl fails: $(tail -n 1 log)"
rm snapshot.db; put_text new/member/{tickets.FILE} 600 "$ticket"
chown -R --reference="$data_dir" new; sync -f new
"""
_COPY = f"""{PROCESSES}
umask 077; mkdir "$work/copy"
[ ! -e "$data_dir/member" ] || cp -a "$data_dir/member" "$work/copy/"
if [ -n "$unit" ]; then [ "$(systemctl is-active "$unit")" != active ]; else is_gone etcd; fi ||
  fail "etcd has started again while its data was copied"
ls "$work/copy/member/wal" 2>/dev/null | grep '[.]wal$' | tail -n 1
"""
_APPEND = 'dd if="$record" of="$path" seek="$offset" oflag=seek_bytes conv=notrunc status=none'
# In a network of its own, where it meets no old peer and no client. A negative quota is none:
# a small one could refuse the log's last writes, and etcd maps all of a large one into memory.
_RUN_ALONE = f"""
ip link set lo up; export PATH={TOOLS_DIR}:$PATH
timeout "$1" etcd --data-dir=copy --force-new-cluster --quota-backend-bytes=-1 >log 2>&1 &
trap "kill $! 2>/dev/null || true; wait" EXIT
until etcdctl --dial-timeout=0.5s --command-timeout=2s member list >/dev/null 2>&1; do
  kill -0 $! 2>/dev/null || {{
    echo "etcd does not start on a copy of the data:" \\
      "$(grep -m1 -E '"level":"(fatal|panic)"|^panic' log || tail -n 1 log)" | cut -c1-600 >&2
    exit 1
  }}
  sleep 0.2
done
etcdctl --command-timeout="$1s" snapshot save snapshot.db >/dev/null
"""
_SALVAGE = """
umask 077; cd "$work"
env -i PATH="$PATH" unshare --net sh -ec "$alone" sh "$limit"
rm -r copy
"""


def about(own: Installation | None, data_dir: str) -> dict[str, str]:
    """What the scripts that handle a member need to know of it."""
    own = own or Installation("", StaticPod(""))
    how = {"unit": own.unit, "file": own.file, "image": own.pod.image}
    return how | {"data_dir": data_dir, "programs_dir": own.programs_dir}


def work_dir(member: MemberHost) -> str:
    return f"{member.data_dir}/{ASIDE_FOLDER}/staging"


def prepare(host: Host, member: MemberHost) -> None:
    host.run(_PREPARE, SECONDS, b"", work=work_dir(member), **about(member.own, member.data_dir))


def salvage(host: Host, member: MemberHost, seconds: float) -> wal.Commitment | None:
    """Leaves a snapshot of a stopped member. Returns what was not known to be committed."""
    work = work_dir(member)
    variables = about(member.own, member.data_dir)
    name = host.run(_COPY, seconds, b"", work=work, **variables).decode().strip()
    path, found = f"{work}/copy/member/wal/{name}", None
    if name:
        segment = host.run('cat "$path"', seconds, path=path)
        found = wal.commitment(segment, first_index=int(name[17:33], 16))
    if found and found.record:
        files.write(host, record := f"{work}/copy/record", found.record)
        host.run(_APPEND, record=record, path=path, offset=str(found.offset))
    host.run(_SALVAGE, seconds + 30, work=work, alone=_RUN_ALONE, limit=f"{seconds:.0f}")
    return found


def stage(
    host: Host,
    name: str,
    cluster: dict[str, MemberHost],
    ticket: tickets.Ticket,
    snapshot: tuple[str, int],
    seconds: float,
) -> None:
    """From the snapshot that is there, with this hash and this revision."""
    member, (sha256, revision) = cluster[name], snapshot
    host.run(
        _STAGE,
        seconds,
        work=work_dir(member),
        data_dir=member.data_dir,
        sha256=sha256,
        name=name,
        peer_urls=",".join(member.peer_urls),
        cluster=",".join(f"{n}={url}" for n, other in cluster.items() for url in other.peer_urls),
        # With another token come other IDs, which the old members do not know.
        token=f"kubectl-etcd-{ticket.stamp}-{ticket.revision}",
        bump=str(ticket.revision - revision),
        ticket=tickets.encode(ticket),
    )
