"""Keeps the first visible GPU busy and holds 1 GiB of it, until it is ended. It needs only the driver."""

import ctypes
import sys

# Each thread adds to a number for as long as it is told, and stores it so that the loop is kept.
KERNEL = b"""
.version 6.0
.target sm_50
.address_size 64
.visible .entry spin(.param .u64 out, .param .u32 rounds) {
    .reg .u64 %place;
    .reg .u32 %left;
    .reg .f32 %sum;
    .reg .pred %more;
    ld.param.u64 %place, [out];
    ld.param.u32 %left, [rounds];
    cvt.rn.f32.u32 %sum, %left;
again:
    fma.rn.f32 %sum, %sum, 0f3F7FFFFF, 0f3F800000;
    sub.u32 %left, %left, 1;
    setp.ne.u32 %more, %left, 0;
    @%more bra again;
    cvta.to.global.u64 %place, %place;
    st.global.f32 [%place], %sum;
    ret;
}
"""


def main():
    cuda = ctypes.CDLL("libcuda.so.1")

    def call(name, *arguments):
        if error := getattr(cuda, name)(*arguments):
            sys.exit(f"{name} failed with CUDA's error {error}")

    device, memory, rounds = ctypes.c_int(), ctypes.c_uint64(), ctypes.c_uint32(200_000)
    context, module, kernel = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
    call("cuInit", 0)
    call("cuDeviceGet", ctypes.byref(device), 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
    call("cuCtxSetCurrent", context)
    call("cuModuleLoadData", ctypes.byref(module), KERNEL)
    call("cuModuleGetFunction", ctypes.byref(kernel), module, b"spin")
    call("cuMemAlloc_v2", ctypes.byref(memory), ctypes.c_size_t(1 << 30))
    parameters = (ctypes.c_void_p * 2)(ctypes.addressof(memory), ctypes.addressof(rounds))
    print("ready", flush=True)
    while True:
        for _ in range(16):
            call("cuLaunchKernel", kernel, 4096, 1, 1, 256, 1, 1, 0, None, parameters, None)
        call("cuCtxSynchronize")


if __name__ == "__main__":
    main()
