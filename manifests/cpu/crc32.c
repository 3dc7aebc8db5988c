// Table-driven CRC-32 over a number of MiB.

#include "common.h"

enum { MIB = 1 << 20 };

static uint32_t table[256];

static void fill_table(void) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t remainder = byte;
        for (int bit = 0; bit < 8; bit++) remainder = (remainder >> 1) ^ (remainder & 1 ? 0xEDB88320u : 0);
        table[byte] = remainder;
    }
}

static uint32_t crc32(uint32_t crc, const uint8_t *bytes, size_t count) {
    crc = ~crc;
    for (size_t i = 0; i < count; i++) crc = table[(crc ^ bytes[i]) & 0xFF] ^ (crc >> 8);
    return ~crc;
}

int main(int argc, char **argv) {
    if (argc != 2) fail("usage: crc32 MIB");
    fill_table();
    if (crc32(0, (const uint8_t *)"123456789", 9) != 0xCBF43926u) fail("wrong on the standard check value");

    uint8_t *block = allocate(MIB, 1);
    for (size_t i = 0; i < MIB; i++) block[i] = (uint8_t)next_random();
    uint32_t crc = 0;
    for (size_t left = positive(argv[1]); left > 0; left--) crc = crc32(crc, block, MIB);
    printf("%08x\n", (unsigned)crc);
    return 0;
}
