//! Chooses the branches to take when the unwinder reads instructions ahead.

/// One path through the code. Conditional branches are not taken, except to leave a loop.
#[derive(Default)]
pub struct Path {
    /// The address of the instruction after the current one.
    pub next: u64,
    /// The nearest forward branch that was not taken.
    way_out: Option<u64>,
    last_back_jump: Option<u64>,
    last_branch: Option<u64>,
    /// The default case of the `switch` that is coming.
    switch_default: Option<u64>,
}

impl Path {
    pub fn from(next: u64) -> Self {
        Path { next, ..Default::default() }
    }

    pub fn branch(&mut self, target: u64) {
        self.last_branch = Some(target);
        // A loop's exit lies just after it, and its slow paths further away: keep the nearest.
        if target > self.next && self.way_out.is_none_or(|kept| kept < self.next || target < kept) {
            self.way_out = Some(target);
        }
    }

    /// Follows a jump. Returns `None` if it closes a loop that has no known exit.
    pub fn jump(&mut self, target: u64) -> Option<()> {
        let is_second_lap = target < self.next && self.last_back_jump.replace(self.next) == Some(self.next);
        self.next = if is_second_lap { self.way_out.take()? } else { target };
        Some(())
    }

    /// Call this when an instruction takes an address, as a `switch` does for its table between its range check and its
    /// jump.
    pub fn expect_switch(&mut self) {
        self.switch_default = self.last_branch;
    }

    /// Call this at an indirect jump. Returns whether that belongs to a `switch`, whose default case is then read next.
    pub fn take_switch_default(&mut self) -> bool {
        self.switch_default.take().map(|default| self.next = default).is_some()
    }
}
