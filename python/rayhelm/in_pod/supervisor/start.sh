# Hands the container over to the supervisor, whose plan and code are added as two last lines.
exec 2>&1
trap 'exit 0' TERM INT
fail() { echo "rayhelm: $2"; exit "$1"; }

# Under an arbitrary UID the image's HOME is not writable.
if [[ ! -w ${HOME:-} || $HOME == / ]]; then
  if [[ -d ${HOME:-} && ! -x $HOME ]]; then
    echo "UID $UID cannot enter $HOME. If Ray is there, set restricted: true, or add its group to supplementalGroups."
  fi
  if [[ -d ${HOME:-}/.local ]]; then export PYTHONUSERBASE=${PYTHONUSERBASE:-$HOME/.local}; fi
  export HOME=/tmp/rayhelm-home
  mkdir -p "$HOME" || fail 1 'neither HOME nor /tmp is writable. Mount an emptyDir at /tmp.'
fi
if (($(ulimit -Sn) < 65536)); then ulimit -Sn 65536 2>/dev/null || ulimit -Sn "$(ulimit -Hn)"; fi

# The answer goes to descriptor 3, since a profile may print.
find='read -r first <"$(type -P ray)"
for python in python3 python "${first#??}"; do
  python=$("$python" -ISc "import sys, zlib; assert sys.version_info >= (3, 8); print(sys.executable)")
  if [[ -x $python ]]; then printf "%s\n" "$python" "${LD_LIBRARY_PATH:-}" >&3; exit; fi
done; exit 1'
find_python() { (eval "$find") || bash -lic ". ~/.bashrc; $find"; } 3>&1 &>/dev/null </dev/null
{ read -r python && read -r libraries; } < <(find_python) ||
  fail 127 'the start commands need Python 3.8 or newer. Put one on the PATH of the image or of its ~/.bashrc.'

# The container's own command slept or followed a log under Ray 1.x. It runs beside Ray.
if (($#)); then "$@" & fi

if [[ $libraries ]]; then export LD_LIBRARY_PATH=$libraries; fi
exec "$python" -ISX utf8 -c 'import signal, sys
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
import base64, json, zlib
*_, plan, code = (line[1:-1] for line in open(sys.argv[1], "rb"))
code = base64.b85decode(code.translate(bytes.maketrans(b",.:", b"<>&")))
login, *modules = zlib.decompress(code).decode().split("\0")
for name, text in zip(modules[::2], modules[1::2]):
    sys.modules[name] = module = type(sys)(name)
    exec(compile(text, name, "exec"), vars(module))
module.main(module.Plan(*json.loads(plan)), login)' "$0"
