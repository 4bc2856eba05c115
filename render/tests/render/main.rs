mod bird;
mod containerlab;
mod guests;
