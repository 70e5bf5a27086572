# Before a start command, with `tls`. The operator signs a certificate once the pod has an address.
await_certificate() { until [[ -s $RAY_TLS_SERVER_CERT ]]; do sleep 0.05; done; }

# For the default start, which loads Ray meanwhile. It takes one of the two ways of `ray` in login.sh.
start_when_certified() {
  command() { await_certificate; builtin command "$@"; }
  quick_start="import gc, os, sys, time
gc.disable()
here = sys.path.pop(0)
import ray
sys.path.insert(0, here)
while not os.path.getsize(os.environ['RAY_TLS_SERVER_CERT']): time.sleep(0.02)
$quick_start"
}
