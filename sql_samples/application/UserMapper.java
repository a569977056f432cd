package shop;

import java.util.List;
import org.apache.ibatis.annotations.*;

public interface UserMapper {
    String COLUMNS = "id, name, email";

    @Select("SELECT " + COLUMNS + " FROM users WHERE id = #{id}")
    User byId(long id);

    @Select("SELECT " + COLUMNS + " FROM users WHERE email = #{email}")
    User byEmail(String email);

    @SelectProvider(type = UserSql.class, method = "search")
    List<User> search(UserFilter filter);
}
