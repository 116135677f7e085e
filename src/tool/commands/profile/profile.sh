#!/bin/sh
# Prints a profile of this machine for 'inquest check --on'. It changes nothing, and needs only
# the shell. With ldconfig it is quicker, and with tr and grep it adds symbol versions.
# shellcheck disable=SC2046,SC2086 # lists are split into words on purpose
LC_ALL=C; export LC_ALL
put() { # a fact, in lines that no terminal will wrap
    line=$1; shift
    for word do
        if [ $((${#line} + ${#word})) -ge 72 ]; then printf '%s\n' "$line"; line=' '; fi
        line="$line $word"
    done
    printf '%s\n' "$line"
}
first() { value=; read -r value <"$1"; echo "$value"; } 2>/dev/null
release() {
    while IFS='=' read -r key value; do
        value=${value#[\"\']}
        if [ "$key" = "$1" ]; then echo "${value%[\"\']}"; fi
    done </etc/os-release
} 2>/dev/null
add() { # a library, with the release that its file's name tells
    name=${1##*/}
    case "$seen " in *" $name "*) return ;; esac
    seen="$seen $name" entry=$name
    for real in "$1".*; do
        # shellcheck disable=SC3013
        if [ ! -h "$real" ] && [ "$real" -ef "$1" ]; then entry=$name=${real##*.so.}; fi
    done
    libraries="$libraries $entry" paths="$paths $1"
}
add_folders() {
    for folder do
        for file in "$folder"/*.so "$folder"/*.so.*; do
            if [ -f "$file" ]; then add "$file"; fi
        done
    done
}
versions() {
    case ${1##*/} in
    libc.so.6) pattern='GLIBC_([0-9.]+|ABI_[A-Z0-9_]+|PRIVATE)' ;;
    libstdc++.so.6) pattern='(GLIBCXX|CXXABI)_([A-Z0-9]+_)?[0-9.]+|CXXABI_FLOAT128' ;;
    libgcc_s.so.1) pattern='GCC_[0-9.]+' ;;
    libgomp.so.1) pattern='GOMP_[0-9.]+' ;;
    libgfortran.so.5) pattern='GFORTRAN_[0-9.]+' ;;
    libcrypto.so.3) pattern='OPENSSL_[0-9.]+' ;;
    libssl.so.3) pattern='OPENSSL_[0-9.]+' ;;
    libz.so.1) pattern='ZLIB_[0-9.]+' ;;
    *) return ;;
    esac
    found=$(tr '\000' '\n' <"$1" | grep -E -x "$pattern") && put versions: "${1##*/}" $found
} 2>/dev/null

seen='' libraries='' paths='' loaders='' glibc='' level='' flags='' page='' folders='' cache=''
arch=$(first /proc/sys/kernel/arch)
[ -n "$arch" ] || arch=$(uname -m 2>/dev/null)
for loader in /lib64/ld-linux*.so.* /lib64/ld64.so.* /lib/ld-linux*.so.* /lib/ld-musl-*.so.1; do
    [ -x "$loader" ] || continue
    loaders="$loaders $loader"
    case $arch:$loader in :*x86?64*) arch=x86_64 ;; :*aarch64*) arch=aarch64 ;; esac
    case $glibc:$loader in ?*:* | *musl*) continue ;; esac
    banner=$("$loader" --version 2>/dev/null) # before 2.33, only the library has one
    for libc in /lib64/libc.so.6 /lib/"$arch"-*/libc.so.6 /lib/libc.so.6; do
        [ -n "$banner" ] || banner=$("$loader" "$libc" 2>/dev/null)
    done
    case $banner in *' version 2.'*) glibc=${banner#* version 2.} glibc=2.${glibc%%[!0-9]*} ;; esac
    help=$("$loader" --help 2>/dev/null)
    case $help in *x86-64-v2*) level=x86-64 ;; esac
    for v in 2 3 4; do
        case $help in *"x86-64-v$v (supported"*) level=x86-64-v$v ;; esac
    done
done
while IFS=: read -r key value; do
    case $key in flags* | Features*) flags=$value && break ;; esac
done 2>/dev/null </proc/cpuinfo
while read -r key value _; do
    if [ "$key" = KernelPageSize: ]; then page=$((value * 1024)) && break; fi
done 2>/dev/null </proc/self/smaps

IFS=:; add_folders ${LD_LIBRARY_PATH-}; unset IFS
case $arch in x86_64) abi=x86-64 ;; aarch64) abi=AArch64 ;; *) abi= ;; esac
[ -z "$glibc" ] || cache=$({ /sbin/ldconfig -p || /usr/sbin/ldconfig -p; } 2>/dev/null |
    while read -r _ rest; do
        case $rest in *"$abi"*'=> '*) echo "${rest##*=> }" ;; esac
    done)
if [ -n "$cache" ]; then
    for file in $cache; do add "$file"; done
elif [ -n "$glibc" ]; then
    add_folders /lib/"$arch"-linux-gnu /usr/lib/"$arch"-linux-gnu /lib64 /usr/lib64 /lib /usr/lib
else
    for list in /etc/ld-musl-*.path; do
        while read -r value || [ -n "$value" ]; do
            folders=$folders$value:
        done 2>/dev/null <"$list"
    done
    IFS=:; add_folders ${folders:-/lib:/usr/local/lib:/usr/lib}; unset IFS
fi

set -f
put inquest-profile: 1
put host: $(first /proc/sys/kernel/hostname)
put os: $(release PRETTY_NAME)
put image: $(release ID) $(release VERSION_ID)
put kernel: $(first /proc/sys/kernel/osrelease)
put arch: $arch
put page-size: $page
put level: $level
put flags: $flags
put glibc: $glibc
put interpreters: $loaders
put libraries: $libraries
for file in $paths; do versions "$file"; done
put end:
