# shellcheck shell=bash
# The Debian packages that the other scripts need, and how they are installed. Sourced.

build_packages=(cmake g++ libcli11-dev libfmt-dev ninja-build nlohmann-json3-dev)
test_build_packages=(libbenchmark-dev libdapl-dev libdeflate-dev libgmock-dev libgtest-dev
    libibverbs-dev librapidcheck-dev librdmacm-dev valgrind)
program_packages=(dapl2-utils fio ibverbs-providers ibverbs-utils iperf3 libfabric-bin
    libopenmpi-dev openmpi-bin perftest python3-pyverbs qperf rdmacm-utils redis-tools sockperf
    ucx-utils)
rig_packages=(busybox-static cpio iproute2 kmod nftables procps python3-pytest qemu-system-x86 strace
    tshark)
windows_build_packages=(g++-mingw-w64-x86-64-posix googletest llvm)
windows_test_packages=(clang lld wine wine64)
aarch64_packages=(g++-aarch64-linux-gnu googletest qemu-user)
packaging_packages=(dpkg-dev fakeroot file git make pkg-config)
fuzz_packages=(clang libclang-rt-dev llvm)
lint_packages=(clang-format clang-tidy git mypy shellcheck)

# Root and users who have no sudo run the command as they are.
as_root() {
    if ((EUID != 0)) && command -v sudo >/dev/null; then
        sudo "$@"
    else
        "$@"
    fi
}

# Touches apt only if something is missing.
install_packages() {
    local package missing=()
    if ! command -v apt-get >/dev/null; then
        echo "No apt here; assuming that the equivalents of these are installed: $*" >&2
        return
    fi
    for package; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0
    echo "Installing ${missing[*]}"
    as_root apt-get -qq update
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get -qq install --no-install-recommends "${missing[@]}" >/dev/null
}

install_for_quickstart() {
    install_packages "${build_packages[@]}" perftest
}

install_for_tests() {
    install_packages "${build_packages[@]}" "${test_build_packages[@]}" \
        "${program_packages[@]}" "${rig_packages[@]}" "${packaging_packages[@]}" \
        "${windows_build_packages[@]}" "${windows_test_packages[@]}"
}

install_for_aarch64() {
    install_packages "${aarch64_packages[@]}"
}

install_for_fuzz() {
    install_packages "${build_packages[@]}" "${test_build_packages[@]}" "${fuzz_packages[@]}" \
        python3-pytest
}

install_for_bench() {
    install_packages "${build_packages[@]}" "${test_build_packages[@]}" "${rig_packages[@]}" \
        ibverbs-providers iperf3 perftest sockperf ucx-utils
}

# clang-tidy compiles the tests too, so it needs their headers.
install_for_lint() {
    install_packages "${build_packages[@]}" "${test_build_packages[@]}" \
        "${windows_build_packages[@]}" "${lint_packages[@]}"
}
