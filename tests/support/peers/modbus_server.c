/* A libmodbus server with 200 entries in each table. Input register 199 counts the requests.
 *
 *     modbus_server PORT|SERIAL_PATH [TABLE:OFFSET:HEX]...     with TABLE one of c, d, h, i
 *
 * It prints its TCP port, or 0, once it is ready.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <modbus/modbus.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIZE = 200 };

static void answer(modbus_t *link, modbus_mapping_t *map) {
    uint8_t request[MODBUS_MAX_ADU_LENGTH];
    for (;;) {
        int length = modbus_receive(link, request);
        if (length > 0) {
            map->tab_input_registers[SIZE - 1]++;
            modbus_reply(link, request, length, map);
        } else if (length < 0 && errno != EMBBADCRC && errno != ETIMEDOUT) {
            return;
        }
    }
}

int main(int count, char **arguments) {
    modbus_mapping_t *map = modbus_mapping_new(SIZE, SIZE, SIZE, SIZE);
    for (int index = 2; index < count; index++) {
        char table;
        unsigned offset, value;
        if (sscanf(arguments[index], "%c:%u:%x", &table, &offset, &value) != 3 || offset >= SIZE) return 2;
        if (table == 'c') map->tab_bits[offset] = value;
        if (table == 'd') map->tab_input_bits[offset] = value;
        if (table == 'h') map->tab_registers[offset] = value;
        if (table == 'i') map->tab_input_registers[offset] = value;
    }
    setbuf(stdout, NULL);
    if (arguments[1][0] == '/') {
        modbus_t *link = modbus_new_rtu(arguments[1], 19200, 'N', 8, 1);
        if (modbus_set_slave(link, 1) < 0 || modbus_connect(link) < 0) return 1;
        puts("0");
        answer(link, map);
        return 0;
    }
    modbus_t *link = modbus_new_tcp("127.0.0.1", atoi(arguments[1]));
    int listener = modbus_tcp_listen(link, 4);
    struct sockaddr_in address;
    socklen_t size = sizeof address;
    if (listener < 0 || getsockname(listener, (struct sockaddr *)&address, &size) < 0) return 1;
    printf("%d\n", ntohs(address.sin_port));
    while (modbus_tcp_accept(link, &listener) >= 0) {
        answer(link, map);
        modbus_close(link);
    }
    return 1;
}
