/** What builds do inside a guest. These run as root in the tools drive's busybox, so they need nothing of the image. */
import { BUSYBOX } from "../templates/ready-checks.ts";

export const UPLOAD_PATH = "/.brood-copy.tar";

const LIBRARY = `
set -eu
umask 022
for tool in chmod chown cp dirname grep mkdir mv od rm sed stat tail tar; do alias $tool="${BUSYBOX} $tool"; done

fail() { echo "$1" >&2; exit 1; }

# Sets row_name, row_id, row_gid and row_home from the line of /etc/$1 with the name or id $2.
find_row() {
  [ -r "/etc/$1" ] || return 1
  while IFS=: read -r row_name _ row_id row_gid _ row_home _ || [ -n "$row_name" ]; do
    if [ "$row_name" = "$2" ] || [ "$row_id" = "$2" ]; then return 0; fi
  done <"/etc/$1"
  return 1
}

# Sets uid, gid and home for user[:group].
look_up() {
  uid=\${1%%:*} gid=0 home=/
  if find_row passwd "$uid"; then uid=$row_id gid=$row_gid home=$row_home; fi
  case $1 in *:?*) gid=\${1#*:}; if find_row group "$gid"; then gid=$row_id; fi ;; esac
  if [ "$uid" = root ]; then uid=0 home=/root; fi
  if [ "$gid" = root ]; then gid=0; fi
  case $uid$gid in *[!0-9]*) fail "The image has no user or group '$1'" ;; esac
}

# Each directory that this makes belongs to uid and gid.
make_directory() {
  [ ! -d "$1" ] || return 0
  make_directory "$(dirname "$1")"
  [ -d "$1" ] || { mkdir "$1"; chown "$uid:$gid" "$1"; }
}

append_row() {
  [ ! -s "/etc/$1" ] || [ -z "$(tail -c 1 "/etc/$1")" ] || echo >>"/etc/$1"
  echo "$2" >>"/etc/$1"
}

ensure_user() {
  if find_row passwd "$1"; then return 0; fi
  find_row passwd root || append_row passwd root:x:0:0:root:/root:/bin/sh
  find_row group root || append_row group root:x:0:
  uid=1000
  while find_row passwd $uid || find_row group $uid; do uid=$((uid + 1)); done
  if find_row group "$1"; then gid=$row_id; else gid=$uid; append_row group "$1:x:$gid:"; fi
  if [ -x /bin/bash ]; then shell=/bin/bash; else shell=/bin/sh; fi
  append_row passwd "$1:x:$uid:$gid::/home/$1:$shell"
  [ ! -f /etc/shadow ] || append_row shadow "$1:*:20000::::::"
  if [ ! -d "/home/$1" ]; then
    mkdir -p "/home/$1"
    [ ! -d /etc/skel ] || cp -a /etc/skel/. "/home/$1"
    chown -Rh "$uid:$gid" "/home/$1"
  fi
}

# The rule waits there for images that install sudo later.
allow_sudo() {
  mkdir -p /etc/sudoers.d
  [ -e /etc/sudoers.d/user ] || echo 'user ALL=(ALL:ALL) NOPASSWD: ALL' >/etc/sudoers.d/user
  chmod 440 /etc/sudoers.d/user
}

# Gives "user" its home whole, with the files of /etc/skel that it lacks.
hand_over_home() {
  look_up user
  mkdir -p /home/user
  for entry in /etc/skel/* /etc/skel/.[!.]*; do
    copy=/home/user/\${entry##*/}
    [ ! -e "$entry" ] || [ -e "$copy" ] || [ -L "$copy" ] || cp -a "$entry" "$copy"
  done
  chown -Rh "$uid:$gid" /home/user
}
`;

/** The arguments stay arguments: no user's text becomes part of a script. */
function script<Arguments extends string[]>(body: string): (...args: Arguments) => string[] {
  return (...args) => [BUSYBOX, "sh", "-c", LIBRARY + body, "build", ...args];
}

/** What E2B's templates take for granted. An image that has a `user` of its own keeps that one's files as they are. */
export const addDefaultUser = script<[]>(`
find_row passwd user || { ensure_user user; hand_over_home; }
allow_sudo
[ -e /code ] || mkdir -m 777 /code
`);

/** E2B's last step. Its users count on it, when they write to the home as root or install for all without sudo. */
export const openToDefaultUser = script<[]>(`
if find_row passwd user; then
  hand_over_home
  allow_sudo
  sed -Ei '/^(sudo|wheel):/ { /[:,]user(,|$)/! s/([^:])$/\\1,user/; s/:$/:user/ }' /etc/group
fi
mkdir -p /code
for tree in /code /usr/local; do [ ! -d $tree ] || chmod -R 777 $tree/; done
if [ -x /usr/sbin/update-ca-certificates ] && grep -qrs CERTIFICATE /usr/local/share/ca-certificates; then
  /usr/sbin/update-ca-certificates
fi
`);

export const addUser = script<[name: string]>(`ensure_user "$1"`);

export const doNothing = script<[]>("");

export const makeWorkdir = script<[path: string, owner: string]>(`
[ ! -d "$1" ] || exit 0
look_up "$2"
make_directory "$1"
`);

export const requireFreeSpace = script<[mebibytes: string]>(`
free=$(($(stat -f -c '%a * %S' /) / 1048576))
[ $free -ge "$1" ] || fail "The disk has $free MiB free, and minFreeDiskMb asks for $1"
`);

/** Unpacks the upload beside the image's files, then moves it into place: directories merge, and keep their modes. */
export const copyUpload = script<
  [source: string, sourceBase: string, target: string, workdir: string, user: string, owner: string, mode: string]
>(`
merge() {
  for entry in "$1"/* "$1"/.[!.]* "$1"/..?*; do
    if [ -d "$entry" ] && [ ! -L "$entry" ] && [ -d "$2/\${entry##*/}" ]; then merge "$entry" "$2/\${entry##*/}"
    elif [ -e "$entry" ] || [ -L "$entry" ]; then mv -fT "$entry" "$2/\${entry##*/}"
    fi
  done
}

look_up "$5"
case $3 in
  /*) target=$3 ;;
  "~" | "~/"*) target=$home\${3#?} ;;
  *) target=\${4:-$home}/$3 ;;
esac
[ -z "$6" ] || look_up "$6"
# As in Docker, a number alone is the group's too.
case $6 in "" | *[!0-9]*) ;; *) gid=$6 ;; esac

stage=/.brood-copy
mkdir $stage
if [ "$(od -An -N2 -tx1 ${UPLOAD_PATH})" = " 1f 8b" ]; then gzip=-z; else gzip=; fi
tar $gzip -xf ${UPLOAD_PATH} -C $stage
source=$stage/$1
[ -e "$source" ] || [ -L "$source" ] || source=$stage/$2
[ -e "$source" ] || [ -L "$source" ] || fail "The upload has no '$1'"
chown -Rh "$uid:$gid" $stage
[ -z "$7" ] || chmod -R "$7" $stage

if [ -d "$source" ] && [ ! -L "$source" ]; then
  make_directory "$target"
  merge "$source" "$target"
else
  if [ -d "$target" ] || [ -z "\${target##*/}" ] || [ "\${target##*/}" = . ]; then target=$target/\${source##*/}; fi
  make_directory "$(dirname "$target")"
  mv -fT "$source" "$target"
fi
rm -rf $stage ${UPLOAD_PATH}
`);
