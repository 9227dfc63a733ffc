// Replays recorded calls on the library that it is given: `replay neon.so < calls > results`.
// It knows no kernel, and tests/kernels/simd/replay.py is the other side. Every number is an int64,
// and a block is its length and then its bytes.
//
//   call:    the function's name, the job, and the words that describe the arrays, as blocks;
//            then a block for each array, in which the array's address is an offset
//   result:  what the kernel returned, then each array's block as the kernel left it
//
// Calls take turns to lie just after an unmapped page, and just before one.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../../../simd_src/call.h"

using Kernel = i64 (*)(const char*, const i64*, i64*, char*);

static void require(bool holds, const char* problem) {
    if (!holds) fprintf(stderr, "replay: %s\n", problem), exit(1);
}

struct Block {
    char *pages, *data;
    i64 mapped, size;

    static Block guarded(i64 size, bool at_end) {
        const i64 page = getpagesize(), room = round_up(size, page);
        char* pages = (char*)mmap(0, room + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0);
        require(pages != MAP_FAILED, "out of memory");
        require(!room || !mprotect(pages + page, room, PROT_READ | PROT_WRITE), "no access");
        return {pages, pages + page + (room - size) * at_end, room + 2 * page, size};
    }

    static Block received(bool at_end) {
        i64 size;
        if (fread(&size, sizeof size, 1, stdin) != 1) exit(0);
        const Block block = guarded(size, at_end);
        require(i64(fread(block.data, 1, size, stdin)) == size, "a call is cut short");
        return block;
    }

    void release() const { munmap(pages, mapped); }
};

static void replay(void* library, const Block& scratch, bool at_end) {
    const Block name = Block::received(at_end), job = Block::received(at_end);
    const Block described = Block::received(at_end);
    i64* const words = (i64*)described.data;
    const i64 word_count = described.size / 8;
    Block* const arrays = (Block*)calloc(word_count + 1, sizeof(Block));
    i64 count = 0;
    for (i64 i = 0; i < word_count; i += 3 + 2 * words[i + 2]) {
        arrays[count] = Block::received(at_end);
        words[i] += i64(arrays[count++].data);
    }

    const Kernel kernel = (Kernel)dlsym(library, name.data);
    require(kernel, "the library has no such kernel");
    memset(scratch.data, at_end ? 0xFF : 0x55, scratch.size);
    const i64 result = kernel(job.data, words, nullptr, scratch.data);

    fwrite(&result, sizeof result, 1, stdout);
    for (i64 i = 0; i < count; i++) {
        fwrite(arrays[i].data, 1, arrays[i].size, stdout);
        arrays[i].release();
    }
    fflush(stdout);
    name.release(), job.release(), described.release(), free(arrays);
}

int main(int count, char** arguments) {
    require(count == 2, "name one library");
    void* const library = dlopen(arguments[1], RTLD_NOW);
    require(library, dlerror());
    const Block scratch[] = {Block::guarded(SCRATCH_BYTES, 0), Block::guarded(SCRATCH_BYTES, 1)};
    for (bool at_end = false;; at_end = !at_end) replay(library, scratch[at_end], at_end);
}
