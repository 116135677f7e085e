# The short way in. Each target first installs the Debian packages that it lacks, and says so.
# Plain cmake builds the same and installs nothing.
.PHONY: all demo deb test lint bench clean

all:
	@scripts/install-packages build
	@scripts/build build -DINQUEST_WERROR=OFF

demo: all
	@examples/demo/run build

deb: all
	@scripts/install-packages deb
	@cd build && cpack

test:
	@scripts/install-packages build 'test*'
	@scripts/test

lint:
	@scripts/install-packages build lint
	@scripts/lint

bench: all
	@scripts/install-packages 'bench*'
	@bench/run

clean:
	rm -rf build build-*
