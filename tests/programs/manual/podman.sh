# shellcheck shell=bash
# Plain `podman` gets the private store in $ROOTS, and containers with no network.
export CONTAINERS_CONF=$PWD/containers.conf CONTAINERS_STORAGE_CONF=$PWD/storage.conf
cat >containers.conf <<END
[containers]
netns = "none"
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "none"
END
cat >storage.conf <<END
[storage]
driver = "vfs"
graphroot = "$ROOTS/store"
runroot = "$ROOTS/state"
END
podman tag musl shapes:musl
podman tag glibc shapes:old
podman tag fixed shapes:new
printf 'FROM shapes:musl\nRUN true\n' >Dockerfile
