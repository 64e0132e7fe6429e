//! Rust collections: a warehouse simulation over HashMap, BTreeMap, Vec, VecDeque, Box, Rc, RefCell and enums.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::hash::{BuildHasherDefault, DefaultHasher};
use std::rc::Rc;

struct Product {
    name: String,
    price: u32,
    stock: u64,
    sold: u16,
}

struct Line {
    product: Rc<RefCell<Product>>,
    quantity: u8,
}

struct Shipment {
    lines: Vec<Line>,
    express: bool,
}

enum Event {
    Restock { product: Rc<RefCell<Product>>, quantity: u32 },
    Ship(Box<Shipment>),
    Audit,
}

struct Receipt {
    value: u64,
    items: u32,
}

#[derive(Default)]
struct Warehouse {
    /// Fixed keys make every run do the same work.
    products: HashMap<String, Rc<RefCell<Product>>, BuildHasherDefault<DefaultHasher>>,
    schedule: BTreeMap<(u32, u32), Event>,
    recent: VecDeque<Receipt>,
    seed: u64,
    total: u64,
}

impl Warehouse {
    fn random(&mut self, limit: u32) -> u32 {
        self.seed = self.seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.seed >> 33) as u32 % limit
    }

    fn product(&mut self) -> Rc<RefCell<Product>> {
        let number = self.random(20_000);
        let create = |name: &String| Product { name: name.clone(), price: number % 97 + 1, stock: 50, sold: 0 };
        let entry = self.products.entry(format!("product-{number}"));
        Rc::clone(entry.or_insert_with_key(|name| Rc::new(RefCell::new(create(name)))))
    }

    fn event(&mut self) -> Event {
        match self.random(100) {
            0 => Event::Audit,
            1..30 => Event::Restock { product: self.product(), quantity: self.random(40) },
            kind => {
                let lines = (0..=kind % 3).map(|_| Line { product: self.product(), quantity: self.random(9) as u8 });
                Event::Ship(Box::new(Shipment { lines: lines.collect(), express: kind % 7 == 0 }))
            }
        }
    }

    fn ship(&mut self, shipment: &Shipment) {
        let mut receipt = Receipt { value: u64::from(shipment.express) * 10, items: 0 };
        for line in &shipment.lines {
            let mut product = line.product.borrow_mut();
            product.stock = product.stock.saturating_sub(line.quantity.into());
            product.sold = product.sold.wrapping_add(1);
            receipt.value += u64::from(product.price) * u64::from(line.quantity);
            receipt.items += u32::from(line.quantity);
        }
        self.recent.truncate(255);
        self.recent.push_front(receipt);
    }

    fn work_for_a_day(&mut self) {
        for id in 0..50_000 {
            let (time, event) = (self.random(86_400), self.event());
            self.schedule.insert((time, id), event);
        }
        while let Some((_, event)) = self.schedule.pop_first() {
            match event {
                Event::Restock { product, quantity } => product.borrow_mut().stock += u64::from(quantity),
                Event::Ship(shipment) => self.ship(&shipment),
                Event::Audit => self.total += self.recent.iter().map(|r| r.value + u64::from(r.items)).sum::<u64>(),
            }
        }
        let mut ranked: Vec<_> = self.products.values().map(|product| product.borrow()).collect();
        ranked.sort_by(|a, b| b.sold.cmp(&a.sold).then_with(|| a.name.cmp(&b.name)));
        self.total += ranked[0].stock;
    }
}

fn main() {
    let scale: f64 = std::env::args().nth(1).map_or(1.0, |scale| scale.parse().expect("a number"));
    let mut warehouse = Warehouse::default();
    for _ in 0..(10.0 * scale).round().max(1.0) as u32 {
        warehouse.work_for_a_day();
    }
    println!("{}", warehouse.total);
}
