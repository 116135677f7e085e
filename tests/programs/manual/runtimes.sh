# shellcheck shell=bash disable=SC2154
cp "$programs"/manual/{scan.py,decode.c} "$programs/runtimes/Crash.java" .
cc -g -shared -fPIC decode.c -o libdecode.so
javac -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC Crash.java
# Without -Xint, which methods are compiled would depend on timing.
export JAVA_TOOL_OPTIONS="-Xint -Xmx16m -XX:+UseSerialGC -XX:-UsePerfData"
