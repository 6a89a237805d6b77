-- The benchmark's table, about 200 bytes a row, and what writes to it. orders.postgres.sql is its twin.
create table orders (
  id          bigint primary key,
  customer_id int not null,
  status      varchar(16) not null,
  quantity    smallint not null,
  total       decimal(12,2) not null,
  discount    double,
  gift        boolean not null,
  email       varchar(80) not null,
  note        text,
  ship_by     date,
  placed_at   datetime(6) not null
);

-- The values as an event should carry them.
create view expected as
select id, customer_id, status, quantity, cast(total * 100 as signed) as total, discount, gift, email, note,
       datediff(ship_by, '1970-01-01') as ship_by, timestampdiff(microsecond, '1970-01-01', placed_at) as placed_at
from orders;

create table thousand (k int primary key);
insert into thousand with recursive c (k) as (select 1 union all select k + 1 from c where k < 1000) select k from c;

create procedure place(after_id bigint, how_many int)
  insert into orders
  select id, id * 6151 % 999983, elt(1 + id % 4, 'open', 'paid', 'packed', 'refunded'), 1 + id % 8,
         id * 53 % 99991 * 0.01, case when id % 3 <> 1 then id % 35 * 0.01 end, id % 12 = 0,
         concat('buyer', id, '@example.com'), concat('Ring "twice" at the crêperie, #', md5(id), md5(-id)),
         '2025-03-01' + interval id % 400 day, '2025-02-01' + interval id * 987653 microsecond
  from (select after_id + k as id from thousand where k <= how_many) ids;

create procedure fill(total_rows bigint, rows_per_transaction bigint)
begin
  declare done bigint default 0;
  start transaction;
  repeat
    call place(done, 1000);
    set done = done + 1000;
    if done % rows_per_transaction = 0 then commit and chain; end if;
  until done >= total_rows end repeat;
  commit;
end;

create procedure churn(transactions bigint)
begin
  declare done bigint default 0;
  repeat
    start transaction;
    call place(done, 2);
    update orders set total = total + 5, status = 'late' where id = done + 2;
    delete from orders where id = done + 1;
    commit;
    set done = done + 2;
  until done >= 2 * transactions end repeat;
end
