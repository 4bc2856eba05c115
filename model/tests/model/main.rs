mod generated;
mod input;
mod operator;
mod worlds;
