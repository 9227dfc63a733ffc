// The record of who last wrote and read each byte of a region.
#pragma once
#include <stdint.h>
#include <stdlib.h>

#include <vector>

#include "interface.h"

namespace emulator {

// Who touched a byte, and when. Time is 0 for never.
struct Touch {
    uint32_t time;
    uint16_t thread;
    bool several_threads : 1, several_warps : 1, atomic : 1;
};

struct Cell {
    Touch write, read;
};

// Cells are made a page at a time on first use, so a huge array costs only what is touched. A page
// has a cell for each word until an access splits one, and from then on a cell for each byte.
class Shadow {
  public:
    explicit Shadow(const Region& region)
        : first_page(region.start / PAGE_BYTES),
          pages((Page*)calloc(region.size / PAGE_BYTES + 2, sizeof(Page))) {}
    Shadow(const Shadow&) = delete;
    ~Shadow() {
        forget();
        free(pages);
    }

    template <class Visit> void for_each_cell(uintptr_t start, size_t size, Visit visit) {
        const bool whole_words = (start | size) % WORD_BYTES == 0;
        for (uintptr_t address = start; address < start + size;) {
            Page& page = pages[address / PAGE_BYTES - first_page];
            if (!page.cells) create(page);
            if (!whole_words && !page.by_byte) split(page);
            const size_t offset = address % PAGE_BYTES;
            visit(page.cells[page.by_byte ? offset : offset / WORD_BYTES]);
            address += page.by_byte ? 1 : WORD_BYTES;
        }
    }

    size_t bytes_held() const { return cell_count * sizeof(Cell); }

    void forget() {
        for (Page* page : used) {
            free(page->cells);
            *page = {};
        }
        used.clear();
        cell_count = 0;
    }

  private:
    static constexpr size_t PAGE_BYTES = 4096, WORD_BYTES = 4, PAGE_WORDS = PAGE_BYTES / WORD_BYTES;
    struct Page {
        Cell* cells;
        bool by_byte;
    };

    void create(Page& page) {
        page.cells = (Cell*)calloc(PAGE_WORDS, sizeof(Cell));
        used.push_back(&page);
        cell_count += PAGE_WORDS;
    }

    void split(Page& page) {
        Cell* bytes = (Cell*)malloc(PAGE_BYTES * sizeof(Cell));
        for (size_t i = 0; i < PAGE_BYTES; ++i) bytes[i] = page.cells[i / WORD_BYTES];
        free(page.cells);
        page = {bytes, true};
        cell_count += PAGE_BYTES - PAGE_WORDS;
    }

    size_t first_page;
    Page* pages;
    std::vector<Page*> used;
    size_t cell_count = 0;
};

}  // namespace emulator
