mod generated;
mod input;
mod links;
mod load;
mod operator;
mod worlds;
