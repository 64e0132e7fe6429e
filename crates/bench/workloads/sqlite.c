// SQLite in memory: inserts into indexed tables, point look-ups, joins, grouping, updates and deletes.
#include <stdio.h>

#include "sqlite3.h"
#include "workload.h"

enum { CUSTOMERS = 1000, ORDERS = 15000 };

static sqlite3 *db;
static uint64_t seed = 1, checksum;

static void check(int status) {
    if (status == SQLITE_OK || status == SQLITE_DONE) return;
    fprintf(stderr, "%s\n", sqlite3_errmsg(db));
    exit(1);
}

// Runs a statement `times` times, with random numbers as its parameters.
static void run(const char *sql, int times) {
    sqlite3_stmt *statement;
    check(sqlite3_prepare_v2(db, sql, -1, &statement, NULL));
    for (int i = 0; i < times; i++) {
        for (int parameter = sqlite3_bind_parameter_count(statement); parameter > 0; parameter--)
            check(sqlite3_bind_int(statement, parameter, (int)(next_random(&seed) % 1000000)));
        while (sqlite3_step(statement) == SQLITE_ROW)
            checksum = checksum * 31 + (uint64_t)sqlite3_column_int64(statement, 0);
        check(sqlite3_reset(statement));
    }
    sqlite3_finalize(statement);
}

int main(int argc, char **argv) {
    check(sqlite3_open(":memory:", &db));
    run("CREATE TABLE customers(id INTEGER PRIMARY KEY, name TEXT, region INTEGER)", 1);
    run("CREATE TABLE orders(id INTEGER PRIMARY KEY, customer INTEGER, amount INTEGER, note TEXT)", 1);
    run("CREATE INDEX by_customer ON orders(customer, amount)", 1);
    run("CREATE INDEX by_note ON orders(note)", 1);
    run("INSERT INTO customers(name, region) VALUES('customer ' || ?, ? % 20)", CUSTOMERS);
    for (long round = scaled(argc, argv, 15); round > 0; round--) {
        run("BEGIN", 1);
        run("INSERT INTO orders(customer, amount, note) VALUES(? % 1000 + 1, ? % 5000, printf('order %08x', ?))", ORDERS);
        run("COMMIT", 1);
        run("SELECT sum(amount) FROM orders WHERE customer = ? % 1000 + 1", 4000);
        run("SELECT sum(amount) AS total FROM orders JOIN customers ON customers.id = customer "
            "GROUP BY region ORDER BY total DESC", 2);
        run("SELECT count(*) FROM orders WHERE note LIKE '%a_f%'", 2);
        run("UPDATE orders SET amount = amount + 7 WHERE id % 5 = 0", 1);
        run("DELETE FROM orders", 1);
    }
    check(sqlite3_close(db));
    printf("%llx\n", (unsigned long long)checksum);
}
