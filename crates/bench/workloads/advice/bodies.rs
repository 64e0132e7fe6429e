// A vector of structs whose order the compiler chose, visited in a scattered order.
use std::hint::black_box;

struct Body {
    position: f64,
    history: [f64; 9],
    velocity: f64,
    name: String,
    trail: [f64; 8],
    steps: u32,
}

const BODIES: usize = 1 << 15;

#[inline(never)]
fn advance(body: &mut Body) {
    body.position += body.velocity;
    body.steps += 1;
}

fn main() {
    let scale: f64 = std::env::args().nth(1).and_then(|scale| scale.parse().ok()).unwrap_or(1.0);
    let body = |_| Body { position: 0.0, history: [0.0; 9], velocity: 1.0, name: String::new(), trail: [0.0; 8], steps: 0 };
    let mut bodies: Vec<_> = (0..BODIES).map(body).collect();
    for step in 0..(scale * 3e7) as usize {
        advance(&mut bodies[step * 20021 % BODIES]);
    }
    let last = black_box(&bodies[1]);
    println!("{} {} {}", last.position + last.history[0] + last.trail[0], last.steps, last.name);
}
