mod dispatch;
mod fixtures;
mod interpreter;
mod judges;
