// zstd: compresses and restores a generated server log at a fast, the default and a thorough level.
#include <stdio.h>
#include <string.h>

#include "workload.h"
#include "zstd.h"

enum { SIZE = 3 << 20, LONGEST_LINE = 200 };

static size_t write_log(char *text) {
    static const char *const paths[] = {"index.html", "api/orders", "api/users", "static/app.js", "login", "search"};
    uint64_t seed = 1;
    size_t length = 0;
    for (unsigned line = 0; length + LONGEST_LINE < SIZE; line++) {
        uint32_t user = next_random(&seed) % 500, choice = next_random(&seed);
        length += (size_t)snprintf(text + length, LONGEST_LINE, "%u user%u \"GET /%s?page=%u HTTP/1.1\" %d %u\n",
                                   1000000 + line / 7, user, paths[choice % 6], choice / 6 % 40,
                                   choice % 19 ? 200 : 404, choice % 9001);
    }
    return length;
}

int main(int argc, char **argv) {
    static const int levels[] = {1, 3, 7};
    size_t capacity = ZSTD_compressBound(SIZE), total = 0;
    char *text = malloc(SIZE), *packed = malloc(capacity), *restored = malloc(SIZE);
    size_t length = write_log(text);
    for (long round = scaled(argc, argv, 8); round > 0; round--) {
        for (int i = 0; i < 3; i++) {
            size_t size = ZSTD_compress(packed, capacity, text, length, levels[i]);
            if (ZSTD_isError(size) || ZSTD_decompress(restored, SIZE, packed, size) != length) return 1;
            if (memcmp(text, restored, length) != 0) return 1;
            total += size;
        }
    }
    printf("%zu %zu\n", length, total);
    free(restored);
    free(packed);
    free(text);
}
