# shellcheck shell=bash disable=SC2154
cp "$programs"/manual/{scan.py,decode.c} "$programs/runtimes/Crash.java" .
cc -g -shared -fPIC decode.c -o libdecode.so
javac -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC Crash.java
# With -Xbatch the JVM waits for its compiler, so the same methods are compiled in every run.
export JAVA_TOOL_OPTIONS="-Xbatch -Xmx16m -XX:+UseSerialGC -XX:-UsePerfData"
