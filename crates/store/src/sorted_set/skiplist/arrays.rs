//! The arrays that hold runs: kept tight, with their memory tallied in `bytes`.

use crate::alloc_size;

pub fn array_bytes<T>(array: &Vec<T>) -> usize {
    alloc_size(array.capacity() * size_of::<T>())
}

/// Gives an array the smallest size class that holds `len` items. Doubling would waste a quarter
/// of the list, and runs are short enough to copy.
fn refit<T>(array: &mut Vec<T>, len: usize, bytes: &mut usize) {
    let capacity = alloc_size(len * size_of::<T>()) / size_of::<T>();
    *bytes -= array_bytes(array);
    array.reserve_exact(capacity - array.len());
    array.shrink_to(capacity);
    *bytes += array_bytes(array);
}

fn make_room<T>(array: &mut Vec<T>, more: usize, bytes: &mut usize) {
    if array.len() + more > array.capacity() {
        refit(array, array.len() + more, bytes);
    }
}

/// Gives back an array's spare room once that is over a third of it. The few slots more keep a
/// short run that gains and loses an element from being moved each time.
pub fn trim<T>(array: &mut Vec<T>, bytes: &mut usize) {
    if array.capacity() > array.len() + array.len() / 2 + 2 {
        refit(array, array.len(), bytes);
    }
}

/// Inserts an item. With `split`, it and all that follow move to a new array instead.
pub fn place<T>(
    array: &mut Vec<T>,
    at: usize,
    item: T,
    split: bool,
    bytes: &mut usize,
) -> Option<Vec<T>> {
    if !split {
        make_room(array, 1, bytes);
        array.insert(at, item);
        return None;
    }
    let mut right = Vec::new();
    make_room(&mut right, 1 + array.len() - at, bytes);
    right.push(item);
    right.extend(array.drain(at..));
    refit(array, at, bytes);
    Some(right)
}

pub fn append<T>(left: &mut Vec<T>, mut right: Vec<T>, bytes: &mut usize) {
    make_room(left, right.len(), bytes);
    *bytes -= array_bytes(&right);
    left.append(&mut right);
}
