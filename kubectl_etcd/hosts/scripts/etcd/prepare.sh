# Makes a host ready for an external member. Whatever member was there is set aside.
# Variables: unit, file, data_dir, user
. lib/stop-member.sh
set_aside; drop_settings
if [ -n "$user" ] && ! id "$user" >/dev/null 2>&1; then
  useradd --system --no-create-home --shell /usr/sbin/nologin "$user"
fi
mkdir -p "$data_dir"; chmod 700 "$data_dir"; chown "${user:-root}" "$data_dir"
