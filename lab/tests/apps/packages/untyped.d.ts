// Imports whose types are not installed.

declare module "express";
declare module "jsonwebtoken";
