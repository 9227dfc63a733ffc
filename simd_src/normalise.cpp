// The product is rounded before the sum, as in NumPy. A run's last vector overlaps the one before.
#include "normalise.h"

namespace {

template <class In, class Sum, class Out>
void normalise(char* out, const char* in, i64 length, sliding::Loop runs, const Levels levels) {
    struct Level {
        Lanes<Sum> gain, bias;
    };
    const auto level = [&](i64 i) INLINE_LAMBDA {
        return Level{load<Lanes<Sum>>((const Sum*)levels.gains + i),
                     load<Lanes<Sum>>((const Sum*)levels.biases + i)};
    };
    const auto vector = [&](i64 i, const Level& level) INLINE_LAMBDA {
        const auto x = widen<Sum, In>(load<Lanes<Storage<In>>>(in + i * SIZE<In>));
        return narrow<Out>(x * level.gain + level.bias);
    };
    const i64 last = max<i64>(length - LANES, 0), cycle = levels.period * LANES;
    const Level first = level(0), final = level(levels.period > 1 ? last % levels.period : 0);
    const auto each_run = [&](auto convert) INLINE_LAMBDA {
#pragma nounroll
        for (i64 run = 0; run < runs.count; ++run, in += runs.from, out += runs.to) convert();
    };
    if (length < LANES)
        return each_run([&]() INLINE_LAMBDA {
            const auto part = vector(0, first);
            __builtin_memcpy(out, &part, length * SIZE<Out>);
        });
    if (length <= 2 * LANES)  // a row of a patch
        return each_run([&]() INLINE_LAMBDA {
            store(out, vector(0, first));
            store(out + last * SIZE<Out>, vector(last, final));
        });
    each_run([&]() INLINE_LAMBDA {
        for (i64 i = 0, phase = 0; i < last; i += LANES) {
            store(out + i * SIZE<Out>, vector(i, level(phase)));
            phase = phase + LANES < cycle ? phase + LANES : 0;
        }
        store(out + last * SIZE<Out>, vector(last, final));
    });
}

}  // namespace

Normalise normaliser(Dtype source, Dtype sums, Dtype target) {
    return with_dtype(source, [&]<class In>() {
        return with_dtype(target, [&]<class Out>() -> Normalise {
            if constexpr (SIZE<In> < 4 || same_type<In, float>)
                if constexpr (SIZE<Out> < 4 || same_type<Out, float>)
                    if (sums == Dtype::float32) return normalise<In, float, Out>;
            return normalise<In, double, Out>;
        });
    });
}
