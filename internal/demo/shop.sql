create type order_status as enum ('placed', 'paid', 'shipped');

create table customers (
  id integer generated always as identity primary key,
  email text not null,
  newsletter boolean not null default false,
  joined_at timestamptz not null default now()
);

create table products (
  id integer generated always as identity primary key,
  name text not null,
  price numeric(8,2) not null,
  stock integer not null,
  details jsonb not null
);

create table orders (
  id bigint generated always as identity primary key,
  reference uuid not null default gen_random_uuid(),
  customer_id integer not null references customers,
  product_id integer not null references products,
  quantity smallint not null,
  total numeric(10,2) not null,
  status order_status not null default 'placed',
  placed_at timestamptz not null default now()
);

-- So that updates and deletes show the whole row as it was.
alter table customers replica identity full;
alter table products replica identity full;
alter table orders replica identity full;

insert into products (name, price, stock, details) values
  ('Kettle', 34.90, 120, '{"litres": 1.7, "colour": "steel"}'),
  ('Teapot', 22.50, 80, '{"cups": 6, "colour": "blue"}'),
  ('Green tea', 6.75, 400, '{"grams": 100, "loose": true}'),
  ('Mug', 9.00, 250, '{"colour": "white"}');

-- An order that has run its course, so that the first round has one to delete.
insert into customers (email) values ('customer-1@example.com');
insert into orders (customer_id, product_id, quantity, total, status) values (1, 4, 2, 18.00, 'shipped');
