// Derives a kernel's signature and a stub that calls it from the kernel's C++ type.
#pragma once

extern "C" __attribute__((visibility("hidden"))) char __ehdr_start[], _end[];
extern "C" thread_local char emulator_dynamic_shared[];

// build.py switches between these around each operation on doubles.
extern "C" __attribute__((used)) const unsigned emulator_keeping = emulator::KEEPING_SUBNORMALS;
extern "C" __attribute__((used)) const unsigned emulator_flushing = emulator::FLUSHING_SUBNORMALS;

namespace emulator {

// NumPy's letter for the kind of T; 'E' for bfloat16, and 'V' for void and structs.
template <class T> constexpr char kind_of() {
    if (std::is_same_v<T, bool>) return 'b';
    if (std::is_same_v<T, __nv_bfloat16>) return 'E';
    if (std::is_floating_point_v<T> || std::is_same_v<T, __half>) return 'f';
    if (std::is_integral_v<T>) return std::is_signed_v<T> ? 'i' : 'u';
    return 'V';
}

template <class T> constexpr Parameter describe() {
    using Target = std::remove_pointer_t<T>;
    using Element = std::remove_cv_t<Target>;
    using Sized = std::conditional_t<std::is_void_v<Element>, char, Element>;
    return {sizeof(Sized), kind_of<Element>(), std::is_pointer_v<T>, std::is_const_v<Target>};
}

template <auto kernel, class Type = decltype(kernel)> struct Exporter;

template <auto kernel, class... Arguments> struct Exporter<kernel, void (*)(Arguments...)> {
    static constexpr Parameter parameters[] = {describe<Arguments>()..., {}};

    template <size_t... index> static constexpr auto stub(std::index_sequence<index...>) {
        struct Stub {
            __attribute__((no_sanitize("thread", "undefined"))) static void call(void** values) {
                kernel(*static_cast<Arguments*>(values[index])...);
            }
        };
        return Stub::call;
    }

    static char* dynamic_shared() { return emulator_dynamic_shared; }

    static constexpr Kernel exported = {
        stub(std::index_sequence_for<Arguments...>()), dynamic_shared, __ehdr_start, _end,
        parameters, sizeof...(Arguments)};
};

}  // namespace emulator

#define EMULATOR_EXPORT(...)                                                                   \
    extern "C" __attribute__((visibility("default"))) const emulator::Kernel emulator_kernel = \
        emulator::Exporter<__VA_ARGS__>::exported;
