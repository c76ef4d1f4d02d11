# Starts what was stopped, and calls the safety net off.
# Variables: none
. lib/transient-units.sh
. static-pods/unpark.sh
drop_safety_net
