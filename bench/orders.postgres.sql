-- The benchmark's table, about 200 bytes a row, and what writes to it. orders.mysql.sql is its twin.
create table orders (
  id          bigint primary key,
  customer_id integer not null,
  status      varchar(16) not null,
  quantity    smallint not null,
  total       numeric(12,2) not null,
  discount    double precision,
  gift        boolean not null,
  email       varchar(80) not null,
  note        text,
  ship_by     date,
  placed_at   timestamp(6) not null
);
alter table orders replica identity full;

-- The values as an event should carry them.
create view expected as
select id, customer_id, status, quantity, (total * 100)::bigint as total, discount, gift::text, email, note,
       ship_by - '1970-01-01' as ship_by, (extract(epoch from placed_at) * 1000000)::bigint as placed_at
from orders;

create procedure place(after_id bigint, how_many integer) language plpgsql as $$
begin
  insert into orders
  select id, id * 6151 % 999983, ('{open,paid,packed,refunded}'::text[])[1 + id % 4], 1 + id % 8,
         id * 53 % 99991 * 0.01, case when id % 3 <> 1 then id % 35 * 0.01 end, id % 12 = 0,
         concat('buyer', id, '@example.com'), concat('Ring "twice" at the crêperie, #', md5(id::text), md5((-id)::text)),
         '2025-03-01'::date + (id % 400)::integer, '2025-02-01'::timestamp + id * '987653 microseconds'::interval
  from generate_series(after_id + 1, after_id + how_many) as id;
end $$;

create procedure fill(total_rows bigint, rows_per_transaction bigint) language plpgsql as $$
begin
  for done in 1000..total_rows by 1000 loop
    call place(done - 1000, 1000);
    if done % rows_per_transaction = 0 then commit; end if;
  end loop;
end $$;

create procedure churn(transactions bigint) language plpgsql as $$
begin
  for done in 0..2 * transactions - 1 by 2 loop
    call place(done, 2);
    update orders set total = total + 5, status = 'late' where id = done + 2;
    delete from orders where id = done + 1;
    commit;
  end loop;
end $$;
