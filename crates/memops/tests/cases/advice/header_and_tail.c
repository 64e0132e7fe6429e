// build: gcc -O2 -g
// A common header stays first, a flexible array last, and bitfields together.
// expect: advice("packet").order[0] == "header" and advice("packet").order[7] == "payload"
// expect: span(advice("packet").order, "packet", {"next", "length"}) <= 24
// expect: span(advice("packet").order, "packet", {"urgent", "hops"}) == 8
// expect: "unsigned int urgent : 1;" in text("advice") and "char payload[];" in text("advice")
// expect: all(name in advice("packet").never_read for name in ["from", "to"]) and "length" not in advice("packet").never_read
// expect: any(finding.kind == "never_read" and finding.subject == "packet" for finding in view("summary").findings)
#include <stdio.h>
#include <stdlib.h>

struct header { int kind, references; };
struct packet {
    struct header header;
    struct packet *next;
    char from[100];
    unsigned urgent : 1, hops : 7;
    char to[100];
    long length;
    char payload[];
};

__attribute__((noipa)) static struct packet *make(struct packet *next, long length) {
    struct packet *packet = calloc(1, sizeof *packet + 16);
    packet->next = next, packet->length = length;
    return packet;
}

__attribute__((noipa)) static long walk(const struct packet *packet) {
    long sum = 0;
    for (; packet; packet = packet->next) sum += packet->length + packet->urgent;
    return sum;
}

int main(void) {
    static struct packet *first;
    long sum = 0;
    for (int i = 0; i < 4096; i++) first = make(first, i);
    for (int round = 0; round < 80; round++) sum += walk(first);
    printf("%ld\n", sum);
}
