mod shapes {
    #[inline(never)]
    pub fn measure() {
        for i in 0..400_000_000u64 {
            std::hint::black_box(i);
        }
    }
}

fn main() {
    shapes::measure();
}
