// C++ containers: an order book over map, deque, unordered_map, vector, string, shared_ptr and virtual calls.
#include <algorithm>
#include <cstdio>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "workload.h"

namespace market {

struct Fee {
    virtual ~Fee() = default;
    virtual long on(long value) const = 0;
    long minimum = 1;
};

struct FlatFee : Fee {
    long on(long) const override { return minimum + amount; }
    long amount = 5;
};

struct RateFee : Fee {
    long on(long value) const override { return std::max(minimum, value / divisor); }
    long divisor = 300;
};

struct Account {
    std::string name;
    std::unique_ptr<Fee> fee;
    long balance = 0;
    int trades = 0;
};

struct Order {
    std::shared_ptr<Account> owner;
    long id;
    int quantity;
};

struct Level {
    std::deque<Order> queue;
    long volume = 0;
};

struct Trade {
    long order;
    int price, quantity;
};

class Book {
public:
    void offer(int price, Order order) {
        Level &level = levels[price];
        level.volume += order.quantity;
        level.queue.push_back(std::move(order));
    }

    // Fills the oldest offer at the first price from `floor` up.
    void take(int floor, Account &buyer, std::vector<Trade> &trades) {
        auto found = levels.lower_bound(floor);
        if (found == levels.end()) return;
        auto &[price, level] = *found;
        Order &order = level.queue.front();
        long value = long{price} * order.quantity;
        order.owner->balance += value;
        buyer.balance -= value + buyer.fee->on(value);
        buyer.trades++;
        trades.push_back({order.id, price, order.quantity});
        level.volume -= order.quantity;
        level.queue.pop_front();
        if (level.volume == 0) levels.erase(found);
    }

private:
    std::map<int, Level> levels;
};

class Exchange {
public:
    long trade_for_a_day() {
        Book book;
        std::vector<Trade> trades;
        for (long id = 0; id < 100000; id++) {
            const auto &trader = account("trading account " + std::to_string(random(20000)));
            if (random(5) < 3) book.offer(random(8000), {trader, id, 1 + random(100)});
            else book.take(random(8000), *trader, trades);
        }
        std::stable_sort(trades.begin(), trades.end(), [](auto &a, auto &b) { return a.price < b.price; });
        long total = trades[trades.size() / 2].order;
        for (const auto &entry : accounts) total += entry.second->balance + entry.second->trades;
        return total;
    }

private:
    int random(unsigned limit) { return static_cast<int>(next_random(&seed) % limit); }

    const std::shared_ptr<Account> &account(const std::string &name) {
        auto &slot = accounts[name];
        if (!slot) {
            slot = std::make_shared<Account>();
            slot->name = name;
            if (random(2)) slot->fee = std::make_unique<FlatFee>();
            else slot->fee = std::make_unique<RateFee>();
        }
        return slot;
    }

    std::unordered_map<std::string, std::shared_ptr<Account>> accounts;
    uint64_t seed = 1;
};

}  // namespace market

int main(int argc, char **argv) {
    market::Exchange exchange;
    long total = 0;
    for (long day = scaled(argc, argv, 10); day > 0; day--) total += exchange.trade_for_a_day();
    std::printf("%ld\n", total);
}
