inquest-profile: 1
host: build-1
os: Debian GNU/Linux 12 (bookworm)
image: debian 12
kernel: 6.1.0-18-amd64
arch: x86_64
page-size: 4096
level: x86-64-v4
flags: fpu de pse tsc msr pae mce cx8 apic sep mtrr pge mca cmov pat
  pse36 clflush mmx fxsr sse sse2 ht syscall nx mmxext fxsr_opt pdpe1gb
  rdtscp lm constant_tsc rep_good nopl xtopology nonstop_tsc cpuid
  extd_apicid tsc_known_freq pni pclmulqdq ssse3 fma cx16 pcid sse4_1
  sse4_2 x2apic movbe popcnt tsc_deadline_timer aes xsave avx f16c
  rdrand hypervisor lahf_lm cmp_legacy cr8_legacy abm sse4a misalignsse
  3dnowprefetch osvw topoext perfctr_core cpuid_fault ssbd ibrs ibpb
  stibp vmmcall fsgsbase tsc_adjust bmi1 avx2 smep bmi2 erms invpcid
  avx512f avx512dq adx smap avx512ifma clflushopt clwb avx512cd sha_ni
  avx512bw avx512vl xsaveopt xsavec xgetbv1 xsaves avx_vnni avx512_bf16
  clzero xsaveerptr arat avx512vbmi umip avx512_vbmi2 gfni vaes
  vpclmulqdq avx512_vnni avx512_bitalg avx512_vpopcntdq rdpid fsrm
  avx512_vp2intersect
glibc: 2.36
interpreters: /lib64/ld-linux-x86-64.so.2
libraries: libc.so.6 libm.so.6 libz.so.1=1.2.13 libstdc++.so.6=6.0.30
  libgcc_s.so.1
versions: libz.so.1 ZLIB_1.2.0 ZLIB_1.2.0.2 ZLIB_1.2.0.8 ZLIB_1.2.2
  ZLIB_1.2.2.3 ZLIB_1.2.2.4 ZLIB_1.2.3.3 ZLIB_1.2.3.4 ZLIB_1.2.3.5
  ZLIB_1.2.5.1 ZLIB_1.2.5.2 ZLIB_1.2.7.1 ZLIB_1.2.9 ZLIB_1.2.12
versions: libstdc++.so.6 GLIBCXX_3.4 GLIBCXX_3.4.1 GLIBCXX_3.4.2
  GLIBCXX_3.4.3 GLIBCXX_3.4.4 GLIBCXX_3.4.5 GLIBCXX_3.4.6 GLIBCXX_3.4.7
  GLIBCXX_3.4.8 GLIBCXX_3.4.9 GLIBCXX_3.4.10 GLIBCXX_3.4.11
  GLIBCXX_3.4.12 GLIBCXX_3.4.13 GLIBCXX_3.4.14 GLIBCXX_3.4.15
  GLIBCXX_3.4.16 GLIBCXX_3.4.17 GLIBCXX_3.4.18 GLIBCXX_3.4.19
  GLIBCXX_3.4.20 GLIBCXX_3.4.21 GLIBCXX_3.4.22 GLIBCXX_3.4.23
  GLIBCXX_3.4.24 GLIBCXX_3.4.25 GLIBCXX_3.4.26 GLIBCXX_3.4.27
  GLIBCXX_3.4.28 GLIBCXX_3.4.29 GLIBCXX_3.4.30 CXXABI_1.3 CXXABI_1.3.1
  CXXABI_1.3.2 CXXABI_1.3.3 CXXABI_1.3.4 CXXABI_1.3.5 CXXABI_1.3.6
  CXXABI_1.3.7 CXXABI_1.3.8 CXXABI_1.3.9 CXXABI_1.3.10 CXXABI_1.3.11
  CXXABI_1.3.12 CXXABI_1.3.13 CXXABI_TM_1 CXXABI_FLOAT128
versions: libgcc_s.so.1 GCC_3.0 GCC_3.3 GCC_3.3.1 GCC_3.4 GCC_3.4.2
  GCC_3.4.4 GCC_4.0.0 GCC_4.2.0 GCC_4.3.0 GCC_4.7.0 GCC_4.8.0 GCC_7.0.0
  GCC_12.0.0
versions: libc.so.6 GLIBC_2.35 GLIBC_2.2.5 GLIBC_2.3 GLIBC_PRIVATE
  GLIBC_2.2.6 GLIBC_2.3.2 GLIBC_2.3.3 GLIBC_2.3.4 GLIBC_2.4 GLIBC_2.5
  GLIBC_2.6 GLIBC_2.7 GLIBC_2.8 GLIBC_2.9 GLIBC_2.10 GLIBC_2.11
  GLIBC_2.12 GLIBC_2.13 GLIBC_2.14 GLIBC_2.15 GLIBC_2.16 GLIBC_2.17
  GLIBC_2.18 GLIBC_2.22 GLIBC_2.23 GLIBC_2.24 GLIBC_2.25 GLIBC_2.26
  GLIBC_2.27 GLIBC_2.28 GLIBC_2.29 GLIBC_2.30 GLIBC_2.31 GLIBC_2.32
  GLIBC_2.33 GLIBC_2.34 GLIBC_2.36 GLIBC_ABI_DT_RELR
end:
